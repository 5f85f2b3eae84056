"""Chromium without a window, showing an HTML report from disk."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

from selenium.webdriver import ActionChains, Chrome, ChromeOptions
from selenium.webdriver.chrome.service import Service

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update")

# Ends when the page has all its data, and has drawn it.
SETTLE = """
    const done = arguments[0];
    const look = () => requestAnimationFrame(() =>
        document.querySelector("main").ariaBusy === "false" ? setTimeout(done) : look());
    setTimeout(look);
"""


@contextmanager
def chromium(scratch, size=(1280, 800)):
    options = ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (*FLAGS, f"--user-data-dir={scratch}", *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        browser = Browser(driver)
        browser.resize(*size)
        yield browser


class Browser:
    """Each action waits for the page, and fails if that has complained."""

    def __init__(self, driver):
        self.driver = driver

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def settle(self):
        self.driver.execute_async_script(SETTLE)
        complaints = self.driver.get_log("browser")
        assert not complaints, complaints

    def open(self, directory, **state):
        self.driver.get("about:blank")
        self.driver.get(f"{(directory / 'index.html').as_uri()}#{urlencode(state)}")
        self.settle()

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()
        self.settle()

    def click(self, selector, text=""):
        """Clicks the first of these elements that has the text."""
        element = self.script("""return [...document.querySelectorAll(arguments[0])]
            .find(element => element.textContent.includes(arguments[1]))""", selector, text)
        ActionChains(self.driver, duration=0).click(element).perform()
        self.settle()

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def texts(self, selector):
        return self.script("""return [...document.querySelectorAll(arguments[0])]
            .filter(element => !element.closest("[hidden]")).map(element => element.textContent)""", selector)

    def cells(self, selector):
        """The texts of the children of each of these elements."""
        return self.script("""return [...document.querySelectorAll(arguments[0])]
            .map(element => [...element.children].map(child => child.textContent))""", selector)
