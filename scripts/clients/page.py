"""Uses a running daemon's page in Chromium, and checks what it shows against the API.

Needs Debian's chromium and chromium-driver. The chat tab is tried if the default model can chat.
Every model of the daemon must be one that generates.
"""

import argparse
import json
import math
import os
import shutil
from collections.abc import Callable
from typing import Any
from urllib.request import Request, urlopen

from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

PATIENCE_SECONDS = 300
MARKUP = "<img src=x><b>é</b>"
MARKDOWN = """# A <b>title</b>
**Strong** *words*, `a <i>` and snake_case_names: 2 * 3 * 4.
<script>alert(1)</script><img src=x onerror=alert(1)>
[good](https://example.org/"onclick="x) [bad](javascript:alert) ![image](https://example.org/a.png)

1. One
   - Nested
2. Two

> Quoted

| a | b |
|---|---|
| 1 | <u>2</u> |

```html
<p>**not strong**
```"""
SAMPLING = {"temperature": 0.8, "max_tokens": 24, "seed": 1}


class Page:
    def __init__(self, browser: webdriver.Chrome, url: str, key: str) -> None:
        self.browser, self.url, self.key = browser, url, key
        browser.get(url)
        self.reload()

    def api(self, path: str, **body: Any) -> Any:
        data = json.dumps(body).encode() if body else None
        with urlopen(Request(self.url + path, data, {"Authorization": f"Bearer {self.key}"})) as f:
            return json.load(f)

    def ask(self, path: str, **body: Any) -> Any:
        """Asks as the page does, and gives the one choice."""
        model = self.find("#model").get_property("value")
        own = self.api(f"/status/{model}")["sampling"]
        filters = {} if {"top_k", "top_p", "min_p"} & own.keys() else {"min_p": 0.1}
        return self.api(path, model=model, **SAMPLING, **filters, **body)["choices"][0]

    def reload(self) -> None:
        self.browser.refresh()
        if self.key:
            self.wait(self.find("#key").is_displayed)
            self.fill("#key", self.key)
        self.wait(lambda: self.text("#model"))

    def turns(self) -> list[str]:
        """The conversation, with each reply as the model wrote it."""
        found = self.find_all("#conversation .user, #conversation .tokens")
        return [str(each.get_property("textContent")) for each in found]

    def find(self, selector: str) -> WebElement:
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector: str) -> list[WebElement]:
        return list(self.browser.find_elements(By.CSS_SELECTOR, selector))

    def text(self, selector: str) -> str:
        return str(self.find(selector).get_property("textContent"))

    def fill(self, selector: str, value: object) -> None:
        self.find(selector).clear()
        self.find(selector).send_keys(str(value))

    def wait(self, condition: Callable[[], object]) -> None:
        WebDriverWait(self.browser, PATIENCE_SECONDS, 0.1).until(lambda _: condition())

    def start(self, prompt: str, **changes: object) -> None:
        for name, value in (SAMPLING | changes).items():
            self.fill("#" + name.replace("_", "-"), value)
        self.fill("#prompt", prompt + Keys.ENTER)

    def send(self, prompt: str, **changes: object) -> None:
        self.start(prompt, **changes)
        self.wait(lambda: self.text("#send") == "Send")


def check_completion(page: Page) -> None:
    page.find("#complete-tab").click()
    page.send(MARKUP)
    choice = page.ask("/v1/completions", prompt=MARKUP, logprobs=5)
    assert page.text("#completion").startswith(MARKUP + choice["text"].rstrip("\ufffd"))
    assert not page.find_all("#completion img, #completion b"), "markup must stay text"
    tokens, logprobs = page.find_all("#completion .token"), choice["logprobs"]["token_logprobs"]
    assert len(tokens) == len(logprobs)
    assert len({token.value_of_css_property("background-color") for token in tokens}) > 1

    index = next(i for i, token in enumerate(tokens[:-1]) if token.text.strip().isalnum())
    ActionChains(page.browser, 0).move_to_element(tokens[index]).perform()
    for logprob in logprobs[index : index + 2]:
        assert len(page.find_all("#alternatives li")) in (5, 6)
        shown = page.text("#alternatives .chosen").removeprefix(page.text(".chosen code"))
        assert math.isclose(float(shown.rstrip("%")), 100 * math.exp(logprob), rel_tol=0.01)
        page.find("#completion").send_keys(Keys.ARROW_RIGHT)


def check_live_figures_and_stop(page: Page) -> None:
    page.start("One, two, three, four, five, six, seven,", temperature=0, max_tokens=900)
    page.wait(lambda: int(page.text("#throughput")) > 0 and page.text("#depth")[0] != "0")
    assert page.text("#send") == "Stop"
    page.find("#send").click()
    page.wait(lambda: page.text("#tasks") == "0 running, 0 waiting")
    assert len(page.find_all("#completion .token")) < 900
    assert not page.find("#error").is_displayed()


def check_error(page: Page) -> None:
    page.send("x", max_tokens=10**12)
    assert '"max_tokens" must be' in page.find("#error").text


def check_chat(page: Page) -> None:
    page.find("#chat-tab").click()
    if not page.api("/status")["chat"]:
        page.send(MARKUP)
        assert "template" in page.find("#error").text
        assert page.find("#prompt").get_property("value") == MARKUP
        assert not page.text("#conversation")
        return
    page.fill("#system", "Answer like a pirate.")
    messages = [{"role": "system", "content": "Answer like a pirate."}]
    for content in (MARKUP, "Say that again."):
        page.send(content)
        messages.append({"role": "user", "content": content})
        messages.append(page.ask("/v1/chat/completions", messages=messages)["message"])
    assert page.turns() == [message["content"] for message in messages[1:]]

    shown = page.find("#conversation").text
    page.reload()
    page.find("#chat-tab").click()
    assert page.find("#conversation").text == shown
    assert page.find("#system").get_property("value") == messages[0]["content"]
    page.find("#clear").click()
    assert not page.text("#conversation")
    Select(page.find("#conversations")).select_by_visible_text(MARKUP)
    assert page.find("#conversation").text == shown
    page.find("#delete").click()
    page.reload()
    assert len(page.find_all("#conversations option")) == 1


def check_markdown(page: Page) -> None:
    messages = [{"role": "user", "content": "x"}, {"role": "assistant", "content": MARKDOWN}]
    saved = {"id": "1", "system": "", "messages": messages, "changed": 1}
    page.browser.execute_script(
        "localStorage['coild.conversation.1'] = arguments[0]", json.dumps(saved)
    )
    page.reload()
    page.find("#chat-tab").click()
    tags = "h3 p strong em code a a ol li p ul li p li p blockquote p"
    tags += " table tbody tr th th tr td td pre code"
    assert [each.tag_name for each in page.find_all(".markdown *")] == tags.split()
    links = [each.get_dom_attribute("href") for each in page.find_all(".markdown a")]
    assert links == ['https://example.org/"onclick="x', "https://example.org/a.png"]
    for text in ("<b>title</b>", "snake_case_names: 2 * 3 * 4", "<script>", "<p>**not strong**"):
        assert text in page.text(".markdown")
    page.find("#delete").click()


def check_model_picker(page: Page) -> None:
    names = [model["id"] for model in page.api("/v1/models")["data"]]
    assert [option.text for option in page.find_all("#model option")] == names
    page.find("#complete-tab").click()
    for name in reversed(names):
        Select(page.find("#model")).select_by_visible_text(name)
        page.send("The dog")
        wanted = page.ask("/v1/completions", prompt="The dog")["text"]
        assert page.text("#completion").startswith("The dog" + wanted.rstrip("\ufffd"))


def take_screenshot(page: Page, file: str) -> None:
    """Takes the screenshot in mid-stream, while the daemon's figures are changing."""
    if page.api("/status")["chat"]:
        page.find("#chat-tab").click()
        page.find("#colours").click()
        page.start("Explain how a lighthouse works.", max_tokens=300)
    else:
        page.find("#complete-tab").click()
        page.start("The lighthouse keeper opened the door and", max_tokens=300)
    tokens = ".output:not([hidden]) .token"
    page.wait(lambda: len(page.find_all(tokens)) > 90 or page.text("#send") == "Send")
    ActionChains(page.browser, 0).move_to_element(page.find_all(tokens)[:70][-1]).perform()
    page.browser.save_screenshot(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="such as http://127.0.0.1:8080")
    parser.add_argument("--screenshot", metavar="FILE", help="where to save a PNG")
    arguments = parser.parse_args()

    driver = shutil.which("chromedriver")
    if not driver:
        raise SystemExit("chromedriver is missing. Install chromium-driver.")
    options = webdriver.ChromeOptions()
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ("--headless", "--window-size=1100,780", "--disable-background-networking"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root otherwise.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        page = Page(browser, arguments.url.rstrip("/"), os.environ.get("COILD_API_KEY", ""))
        checks = [check_completion, check_live_figures_and_stop, check_error, check_chat]
        for check in (*checks, check_markdown, check_model_picker):
            check(page)
            print(check.__name__, "passed")
        if arguments.screenshot:
            take_screenshot(page, arguments.screenshot)
        # The network's entries are the error statuses that the checks asked for.
        log = browser.execute("getLog", {"type": "browser"})["value"]
        complaints = [entry for entry in log if entry["source"] != "network"]
        assert not complaints, complaints


if __name__ == "__main__":
    main()
