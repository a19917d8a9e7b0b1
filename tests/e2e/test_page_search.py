"""The search of the HTML flame graph, in real browsers."""

from urllib.parse import urlencode

import pytest

from harness.flame_page import FOLDED, make_page, table_of, view_of

pytestmark = pytest.mark.untimed

# The weights are powers of two, so a sum says which frames have matched.
NAMES = {
    "com/shop/Shop$Pricing.format": 1,
    "com/shop/Shop$Pricing.formatAll": 2,
    "com/shop/Shop$$Lambda.run": 4,
    "java/util/HashMap.get": 8,
    "java/util/HashMap.getNode": 16,
    "Cursor::operator++": 32,
    "Cursor::operator()": 64,
    "jdk/proxy/$Proxy.buy": 128,
    "Main.<init>": 256,
}
PASTED = {
    "com.shop.Shop$Pricing.format": 1 + 2,
    "com.shop.Shop.Pricing.formatAll": 2,
    "Pricing#formatAll": 2,
    "HashMap::getNode": 16,
    "  HashMap.getNode\t ": 16,
    "`HashMap.getNode`": 16,
    "\tat com.shop.Shop$Pricing.format(Shop.java:42)": 1,
    "at app//com.shop.Shop$Pricing.format(Shop.java:42) ~[shop.jar:1.0]": 1,
    "at java.base/java.util.HashMap.get(HashMap.java:556)": 8,
    "at java.util.HashMap.get(java.base@17.0.9/HashMap.java:556)": 8,
    "java.base@17.0.9/java.util.HashMap.get(Native Method)": 8,
    "at java/util/HashMap.get (HashMap.java:556)": 8,
    "at com.shop.Shop$$Lambda$14/0x0000000800c01000.run(Unknown Source)": 4,
    "at jdk.proxy2/jdk.proxy2.$Proxy5.buy(Unknown Source)": 128,
    "at app//Main.<init>(Main.java:1)": 256,
    "operator++": 32,
    "operator()": 64,
    "com.shop.*": 1 + 2 + 4,
    "*Pricing*": 1 + 2,
    "*.get": 8,
    "Hash*Node": 16,
    "java/util/*.get????": 16,
    "Map.*Node|buy$": 16 + 128,
    "get$": 8,
    "at com.shop.Shop$Pricing.form(Shop.java:42)": 0,
    "[lost]": 0,
}


@pytest.fixture
def page(browser, tmp_path):
    return browser.open(make_page(tmp_path, FOLDED))


def test_search_counts_each_stack_once(page):
    for pattern, said in {
        "memcpy": "Matched 45.00%, 450",
        "parse": "Matched 30.00%, 300",
        "^(parse|memcpy)$": "Matched 50.00%, 500",
        "cache": "Matched 10.00%, 100",
        "Cache$Entry": "Matched 10.00%, 100",
        "Parse": "No frame matches",
    }.items():
        assert page.search(pattern) == said, pattern


def test_search_marks_matches_and_zooms_to_them(page):
    plain = page.colour_at(0.5, 3)
    page.search("memcpy")
    assert page.colour_at(0.5, 3) != plain
    assert page.colour_at(0.5, 3)[3] == 255 > page.colour_at(0.9, 3)[3]
    assert [row[0] for row in table_of(page)] == ["memcpy"]
    page.press("Enter")
    assert page.text("#status") == "memcpy: 25.00%, 250"
    page.press("n")
    assert page.text("#status") == "memcpy: 20.00%, 200"
    assert page.name_at(0.02, 2) == "write"
    page.press("Escape", "Escape")
    assert page.text("#matched") == ""
    assert page.colour_at(0.5, 3) == plain


def test_invalid_regex_gives_a_message(page):
    assert page.search("parse(").startswith("No frame matches (as a regex: ")
    page.press("Enter", "n")
    assert page.search("parse").startswith("Matched")


@pytest.mark.parametrize("endless", ["(a+)+b", "*a" * 20 + "*b"], ids=["regex", "glob"])
def test_link_with_an_endless_pattern_leaves_the_page_working(browser, tmp_path, endless):
    browser.open(make_page(tmp_path, f"main;{'a' * 200} 1\nmain;parse 3\n"),
                 urlencode({"search": endless}))
    assert browser.name_at(0.9, 2) == "parse"
    # Firefox gives up on some patterns by itself.
    assert browser.matched().startswith(("Stopped: ", "No frame matches (as a regex: "))
    assert browser.search("p.*e") == "Matched 75.00%, 3"


def test_link_with_a_huge_search_is_refused(browser, tmp_path):
    browser.open(make_page(tmp_path, FOLDED), urlencode({"search": "a.b(" + ".c" * 100_000}))
    assert browser.matched() == "A search may have 4,096 characters"


def test_enter_waits_for_a_pattern_that_is_still_running(page):
    page.search("write")
    page.evaluate("""(field => {
        field.value = 'mem*';
        field.dispatchEvent(new Event('input'));
        field.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter', bubbles: true }));
    })(document.activeElement)""")
    assert page.matched() == "1 of 2. Matched 45.00%, 450"


def test_search_takes_names_as_people_paste_them(browser, tmp_path):
    browser.open(make_page(tmp_path, "".join(f"{name} {n}\n" for name, n in NAMES.items())))
    found = {text: browser.search(text) for text in PASTED}
    assert {text: int(said.split()[-1]) if said.startswith("Matched") else 0
            for text, said in found.items()} == PASTED


def test_steps_go_through_nested_matches_and_say_where_they_are(page):
    page.search("parse|memcpy")
    page.press("Enter")
    for place, zoom in enumerate(("parse", "parse;parse", "parse;parse;memcpy", "write;memcpy"), 1):
        assert page.text("#matched") == f"{place} of 4. Matched 50.00%, 500"
        assert view_of(page)["zoom"] == f"main;{zoom}"
        page.press("n")
    page.press("N", "N")
    page.reload()
    assert page.matched().startswith("3 of 4. ")


def test_search_with_no_match_keeps_the_keyboard_and_the_zoom(page):
    page.click_at(0.9, 2)
    page.search("vfs_wirte")
    page.press("Enter", *["Backspace"] * 4, *"rit")
    assert page.text("#matched") == "Matched 40.00%, 400"
    assert page.text("#status") == "write: 60.00%, 600"
