"""Headless Chromium, which can reach nothing but loopback."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, ChromeOptions, Remote
from selenium.webdriver.chromium.remote_connection import ChromiumRemoteConnection
from selenium.webdriver.common.by import By

from harness.process import Process
from harness.service import Service
from harness.tools import MissingToolError
from harness.wait import wait_until
from harness.workspace import LOOPBACK, listens, reserve_port, scratch_folder

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
    "--remote-debugging-pipe",  # so that it ends with its driver
    "--window-size=1280,900",
)
_PATIENCE_SECONDS = 30


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise MissingToolError(f"{name} is not installed")


class Browser(Service):
    """Elements are named by CSS selectors. Whatever needs an element waits for it."""

    def __init__(self) -> None:
        self.downloads = scratch_folder("downloads")
        self._port = reserve_port()
        command = [_program("chromedriver"), f"--port={self._port}"]
        self._process = Process("chromedriver", command)
        self.driver: Any = None

    def start(self) -> None:
        options = ChromeOptions()
        options.binary_location = _program("chromium")
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in (*_FLAGS, *as_root, f"--user-data-dir={scratch_folder('profile')}"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self._process.start()
        self._process.wait_until(lambda: listens(self._port), "chromedriver to listen")
        address = f"http://{LOOPBACK}:{self._port}"
        connection = ChromiumRemoteConnection(address, "goog", "chrome", ignore_proxy=True)
        self.driver = Remote(connection, options=options)
        self.devtools(
            "Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads)
        )

    def close(self) -> None:
        if self.driver:
            with suppress(WebDriverException):
                self.driver.quit()
        self._process.kill()

    def devtools(self, command: str, **parameters: Any) -> Any:
        request = {"cmd": command, "params": parameters}
        return self.driver.execute("executeCdpCommand", request)["value"]

    def script(self, body: str, *arguments: Any) -> Any:
        return self.driver.execute_script(body, *arguments)

    def wait(self, condition: Callable[[], Any], what: str) -> Any:
        try:
            return wait_until(condition, what, _PATIENCE_SECONDS)
        except TimeoutError as error:
            raise TimeoutError(f"{error}, on this page:\n{self.text('body')[:2000]}") from None

    def all(self, selector: str) -> list[Any]:
        return list(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def one(self, selector: str) -> Any:
        return self.wait(lambda: self.all(selector), selector)[0]

    def texts(self, selector: str) -> list[str]:
        body = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText.trim())"
        return list(self.script(body, selector))

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def press(self, *keys: str) -> None:
        ActionChains(self.driver).send_keys(*keys).perform()

    def complaints(self) -> list[str]:
        """Script errors and breaches of the content policy, since the last call."""
        entries = self.driver.get_log("browser")
        return [
            e["message"] for e in entries if e["level"] == "SEVERE" and e["source"] != "network"
        ]

    def prefer(self, scheme: str) -> None:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.devtools("Emulation.setEmulatedMedia", features=features)

    def resize(self, width: int, height: int) -> None:
        self.devtools(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
