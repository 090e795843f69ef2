"""Drives a real Chromium, which can reach nothing but loopback."""

import asyncio
import contextlib
import os
import shutil
import tempfile

from selenium import webdriver
from selenium.common import StaleElementReferenceException, TimeoutException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.no_netlink import without_netlink

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1360,960",
)


@contextlib.contextmanager
def chromium(*flags):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert program, "chromium is not on PATH: make lab-packages"
    assert driver, "chromedriver is not on PATH: make lab-packages"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = webdriver.ChromeOptions()
        options.binary_location, options.accept_insecure_certs = program, True
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in (*_FLAGS, *flags, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])):
            options.add_argument(flag)
        service = webdriver.ChromeService(driver, popen_kw={"preexec_fn": without_netlink()})
        with webdriver.Chrome(options, service) as opened:
            yield Browser(opened)


async def drive(script, *arguments):
    """Run `script` in a thread, so that simulated hosts keep answering while it drives the browser.

    The script's first argument is a function that runs a coroutine on the test's event loop.
    """
    loop = asyncio.get_running_loop()
    await asyncio.to_thread(script, lambda work: asyncio.run_coroutine_threadsafe(work, loop).result(), *arguments)


class Browser:
    """A Selenium driver, with helpers that wait for the page."""

    def __init__(self, driver):
        self.driver = driver

    def one(self, selector):
        return self.until(lambda: self.all(selector))[0]

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector="main"):
        return self.driver.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def until(self, check):
        wait = WebDriverWait(self.driver, 40, 0.1, [StaleElementReferenceException])
        try:
            return wait.until(lambda _: check())
        except TimeoutException:
            raise AssertionError(f"{self.driver.current_url}\n{self.text('body')}\n{self.complaints()}") from None

    def shows(self, words, selector="main"):
        self.until(lambda: words in self.text(selector))

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
        return [" ".join(each.split()) for each in self.driver.execute_script(script, selector)]

    def click(self, selector):
        """Look for the element again if a live update replaces it."""
        self.until(lambda: self.one(selector).click() or True)

    def cut_off(self):
        """List the commands that need sideways scrolling to copy, and the page itself if it is too wide."""
        script = """
            const page = document.documentElement;
            const isCut = (each) => each.getBoundingClientRect().right >
                Math.min(page.clientWidth, (each.closest(".card") ?? page).getBoundingClientRect().right);
            const buttons = [...document.querySelectorAll("[data-copy]")].filter(isCut).map((each) => each.ariaLabel);
            return page.scrollWidth > page.clientWidth ? [...buttons, "the page"] : buttons;
        """
        return self.driver.execute_script(script)

    def resize(self, width, height=800):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def complaints(self):
        """Return the console's errors since the last call, which include violations of the content policy."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]
