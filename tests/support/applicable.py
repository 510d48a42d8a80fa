"""A pytest plugin that leaves out the tests which a driver's library cannot take part in."""


def pytest_configure(config):
    for marker in (
        "forcing(is_possible=True): only for drivers whose provider can, or cannot, be forced",
        "cancels: only for drivers that have an async form",
    ):
        config.addinivalue_line("markers", marker)


def pytest_collection_modifyitems(items):
    items[:] = filter(_applies, items)


def _applies(item):
    chosen = item.callspec.params if hasattr(item, "callspec") else {}
    driver = chosen.get("driver") or chosen.get("any_driver")
    if not hasattr(driver, "styles"):
        return True
    if driver.needs in item.config.getini("absent_modules"):
        return False  # Another environment runs it, even if a dependency has brought it here.
    forcing = item.get_closest_marker("forcing")
    if forcing and forcing.kwargs.get("is_possible", True) != driver.can_force:
        return False
    if item.get_closest_marker("cancels") and not any("async" in style for style in driver.styles):
        return False
    return "any_driver" in chosen or chosen.get("style", driver.styles[0]) in driver.styles
