"""Reading a folder's README.md, so that its test runs what the recipe says."""

import re
from pathlib import Path


def blocks(test_file, language):
    """The recipe's fenced blocks in one language."""
    recipe = Path(test_file).with_name("README.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", recipe, re.MULTILINE | re.DOTALL)


def exported(test_file, *, replacing):
    """The variables that the recipe exports, with its addresses replaced by the test's."""
    script = "".join(blocks(test_file, "sh"))
    for old, new in replacing.items():
        assert old in script
        script = script.replace(old, str(new))
    return dict(re.findall(r"^export (\w+)=(\S+)$", script, re.MULTILINE))
