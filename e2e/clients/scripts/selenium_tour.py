"""What a Python suite for Selenium Grid does. Run as: python3 selenium_tour.py HUB SITE"""

import pathlib
import sys
import tempfile

from selenium import webdriver
from selenium.common.exceptions import InvalidSessionIdException, SessionNotCreatedException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

hub, site = sys.argv[1:]


def expect_error(kind, words, action):
    try:
        action()
    except kind as error:
        assert words in error.msg, error.msg
    else:
        raise AssertionError(f"no {kind.__name__}")


expect_error(SessionNotCreatedException, "only chrome", lambda: webdriver.Remote(hub, options=webdriver.FirefoxOptions()))

options = webdriver.ChromeOptions()
options.add_argument("headless")
options.add_experimental_option("prefs", {"intl.accept_languages": "de-DE,en"})
options.add_experimental_option("mobileEmulation", {"deviceMetrics": {"width": 390, "height": 800, "pixelRatio": 3}})
options.set_capability("selenoid:options", {"name": "Python", "timeZone": "Asia/Tokyo", "enableVNC": True})
with webdriver.Remote(hub, options=options) as driver:
    driver.get(site)
    seen = driver.execute_script("return [navigator.languages, new Date(0).getHours(), screen.width, devicePixelRatio]")
    assert seen == [["de-DE", "en"], 9, 390, 3], seen

    driver.execute_script("document.body.insertAdjacentHTML('beforeend', '<input id=file type=file>')")
    with tempfile.TemporaryDirectory() as folder:
        upload = pathlib.Path(folder, "a.csv")
        upload.write_text("a,b\n" * 1000)
        driver.find_element(By.ID, "file").send_keys(str(upload))
    assert driver.execute_script("return file.files[0].text()") == "a,b\n" * 1000

    driver.execute_script("window.open('/popup.html')")
    WebDriverWait(driver, 60).until(lambda d: len(d.window_handles) == 2)
    (popup,) = set(driver.window_handles) - {driver.current_window_handle}
    driver.close()
    driver.switch_to.window(popup)
    WebDriverWait(driver, 60).until(lambda d: d.current_url == site + "/popup.html")
    driver.add_cookie({"name": "cart", "value": "3"})
    assert driver.get_cookie("cart")["value"] == "3"

expect_error(InvalidSessionIdException, "quit", lambda: driver.execute("getTitle"))
print("toured")
