"""Someone at the service's page. LOCKSTEP_SCREENSHOTS names a directory for the views."""

import base64
import json
import os
from pathlib import Path
from typing import Any

from harness.browser import Browser
from harness.waiting import wait_until


def every(selector: str) -> str:
    return f"[...document.querySelectorAll({json.dumps(selector)})]"


class User:
    def __init__(self, browser: Browser, origin: str) -> None:
        self.browser, self.origin = browser, origin

    def sees(self, condition: str) -> Any:
        """Waits for it, even while one view gives way to the next."""

        def holds() -> Any:
            try:
                return self.browser.evaluate(condition)
            except AssertionError:
                return None

        return wait_until(holds, condition, 60)

    def reads(self, text: str) -> None:
        self.sees(f"document.querySelector('main').innerText.includes({json.dumps(text)})")

    def visits(self, path: str) -> None:
        self.browser.open(self.origin + path)

    def focuses(self, selector: str) -> None:
        found = f"document.querySelector({json.dumps(selector)})"
        self.sees(f"{found}.focus(), document.activeElement === {found}")

    def types(self, **fields: object) -> None:
        for name, text in fields.items():
            self.focuses(f'[name="{name}"], [name="option:{name}"]')
            self.browser.evaluate("document.activeElement.select()")
            self.browser.call("Input.insertText", text=str(text))

    def presses(self, selector: str, key: str = "\r") -> None:
        self.focuses(selector)
        named = {"key": key.replace("\r", "Enter"), "windowsVirtualKeyCode": ord(key.upper())}
        self.browser.call("Input.dispatchKeyEvent", type="keyDown", text=key, **named)
        self.browser.call("Input.dispatchKeyEvent", type="keyUp", **named)

    def starts(self, name: str) -> Any:
        self.presses("#dry-run")
        self.reads("Nothing was run")
        self.looks(f"new-{name}")
        self.presses("#start")
        return self.sees("location.pathname.match(/runs.(\\w+)/)[1]")

    def looks(self, name: str) -> None:
        """Nothing spills over the side of a narrow window or a wide one."""
        for width in (375, 1240):
            metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
            self.browser.call("Emulation.setDeviceMetricsOverride", **metrics)
            self.sees(f"innerWidth === {width} && document.documentElement.scrollWidth <= {width}")
            self.sees(f"{every('.scroll')}.every(t => t.scrollWidth <= t.clientWidth)")
            if directory := os.environ.get("LOCKSTEP_SCREENSHOTS"):
                self.browser.evaluate("new Promise((done) => setTimeout(done, 700))")
                picture = self.browser.call("Page.captureScreenshot")["data"]
                Path(directory, f"{name}-{width}.png").write_bytes(base64.b64decode(picture))
        assert not self.browser.evaluate("window.attacked")

    def points_at(self, selector: str) -> dict[str, float]:
        self.sees(f"document.querySelector({json.dumps(selector)}).scrollIntoView(), true")
        box = self.sees(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"
        )
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        self.browser.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        return place

    def clicks(self, place: dict[str, float], count: int = 1) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.browser.call(
                "Input.dispatchMouseEvent", type=kind, button="left", clickCount=count, **place
            )

    def finds(self, **fields: object) -> None:
        """Waits until the form holds these."""
        for name, text in fields.items():
            found = f"""document.querySelector('[name="{name}"], [name="option:{name}"]')"""
            self.sees(f"{found}.value.includes({json.dumps(str(text))})")
