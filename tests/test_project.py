"""The code in the README and the manual."""

import re

import pytest

from helpers import ROOT, run_python

PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python\n" in page.read_text()]


def test_the_code_in_the_readme_and_the_manual_runs(tmp_path):
    """As one program, so a page may use the README's variables. Fits are cut to a few small steps."""
    blocks = [block for page in PAGES for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]
    shorten = (
        "import sdv_tabddpm\n"
        "class Stop:\n"
        "    @sdv_tabddpm.hookimpl\n"
        "    def tabddpm_watch(self): return True\n"
        "sdv_tabddpm.plugin_manager().register(Stop())\n"
        "sdv_tabddpm.TabDDPMSynthesizer.__init__.__kwdefaults__['layers'] = [16]\n"
    )
    run_python(shorten + "\n".join(blocks), cwd=tmp_path)
    assert (tmp_path / "model.onnx").exists()


@pytest.mark.slow
def test_the_quickstart(tmp_path):
    said = run_python(f"import runpy; runpy.run_path({str(ROOT / 'examples/quickstart.py')!r})", cwd=tmp_path)
    assert "lifeExp" in said
