"""The commands that the README and the tutorial show work, and every link leads somewhere."""

import os
import re
import unittest

from program import INGOT, ROOT, ProgramTest, compiles_c

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(ROOT / "docs").rglob("*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


class Manual(ProgramTest):
    @compiles_c
    def test_the_commands_run(self):
        (self.folder / "examples").symlink_to(ROOT / "examples")
        path = f"PATH={INGOT.parent}:{os.environ['PATH']}"
        for page in ("README.md", "docs/tutorial.md", "docs/audio.md", "docs/recordings.md"):
            blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), flags=re.S)
            self.assertTrue(blocks, page)
            self.call("env", path, "bash", "-e", "-c", "".join(blocks))

    def test_links_lead_somewhere(self):
        broken = []
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.name}: {path}#{anchor}")
        self.assertEqual(broken, [])


if __name__ == "__main__":
    unittest.main()
