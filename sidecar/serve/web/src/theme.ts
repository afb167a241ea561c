import { h } from "./dom";
import { setting } from "./storage";

const chosen = setting("theme", () => localStorage);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function theme(): string {
  return chosen.get() ?? (prefersDark.matches ? "dark" : "light");
}

/** The system's theme applies until this is pressed. */
export function themeButton(): HTMLElement {
  const opposite = () => (theme() === "dark" ? "light" : "dark");
  const apply = () => {
    document.documentElement.dataset.theme = theme();
    button.textContent = opposite() === "dark" ? "Dark" : "Light";
    button.ariaLabel = `Switch to the ${opposite()} theme`;
  };
  const onclick = () => {
    chosen.set(opposite());
    apply();
  };
  const button = h("button", { class: "quiet", onclick });
  prefersDark.addEventListener("change", apply);
  apply();
  return button;
}
