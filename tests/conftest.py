"""Fixtures that several test packages share."""

import pytest

from bayesfactor.cli.options import format_flag
from bayesfactor.option_names import use_option_formatter


@pytest.fixture
def command_line_flags():
    """Messages name options as on the command line."""
    with use_option_formatter(format_flag):
        yield
