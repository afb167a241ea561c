"""The page is optional, and building it needs esbuild alone."""

from harness import REPOSITORY, run


def test_without_esbuild_a_notice_takes_the_pages_place(tmp_path):
    configured = run(["cmake", "-S", REPOSITORY, "-B", tmp_path, "-DESBUILD=OFF"])
    assert "no web page" in configured.stderr
    run(["cmake", "--build", tmp_path, "--target", "tupletrail_web"])
    library = (tmp_path / "sidecar" / "serve" / "web" / "libtupletrail_web.a").read_bytes()
    assert b"install esbuild" in library
    assert b"app.js" not in library
