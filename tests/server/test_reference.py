"""The reference pages and the sample conf file say what the server's declarations say."""

import re

import pytest

from support.build import SERVER, SOURCE, run


def reference(kind):
    return run(SERVER, "--reference", kind).stdout


@pytest.mark.parametrize(
    ("page", "kind"), [("commands.md", "commands"), ("configuration.md", "settings")]
)
def test_a_reference_page_is_current(page, kind):
    generated = (SOURCE / "docs" / page).read_text().split("run scripts/docs. -->\n\n")[1]
    assert generated == reference(kind)


def test_the_sample_conf_file_shows_every_setting_with_its_default():
    sample = (SOURCE / "conf" / "embstore.conf").read_text()
    settings = re.findall(r"^\| `(\S+) .*?` \| (\S*) \|", reference("settings"), re.MULTILINE)
    assert len(settings) > 20
    for name, default in settings:
        assert f"\n# {name} {default}" in sample
