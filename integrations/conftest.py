# The stand-in servers, the cleaned variables and the check for swallowed errors apply here too.
from tests.conftest import *  # noqa: F403
