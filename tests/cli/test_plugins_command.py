import re

import uqframe as uq

RIVAL = """
import uqframe as uq

@uq.hookimpl
def uqframe_models():
    return {"rf": lambda seed: None}
"""


def test_it_lists_every_item_with_its_plugin(cli, scoring):
    result = cli.run("plugins")
    assert (result.exit_code, result.stderr) == (0, "")
    for entry in uq.Registry.discover().entries():
        assert re.search(rf"^  {entry.name} +{entry.plugin}\b", result.stdout, re.MULTILINE)
    assert re.search(r"doubt +acme +The members' mean doubt\.", result.stdout)
    assert re.search(r"acme +acme 1\.2", result.stdout)
    assert result.stdout.endswith("Every plugin loaded.\n")


def test_it_lists_what_failed_and_what_clashes(cli, install_plugin):
    install_plugin("broken", r"raise RuntimeError('[red]no\x1b[2J licence')")
    install_plugin("rival", RIVAL)
    result = cli.run("plugins")
    assert (result.exit_code, result.stderr) == (0, "")
    items, problems = result.stdout.split("Problems\n")
    assert "rival:rf" in items
    assert r"broken failed to load (RuntimeError: [red]no\x1b[2J licence)" in problems
    assert "rival has a name clash" in problems


def test_a_broken_plugin_is_one_warning_in_other_commands(cli, scoring, install_plugin):
    install_plugin("broken", "import absent_module")
    warning, _, summary = cli.table(*scoring()).attrs["messages"].splitlines()
    assert warning.startswith("Warning: Plugin 'broken' failed to load")
    assert summary == "Scored 40 rows."
