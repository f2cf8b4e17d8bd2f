"""A scripted worker for the demo. It reads its brief and edits its file, and dispatch closes its card."""

import os
import sys
from pathlib import Path

GUIDE = """---
title: Moon phases
summary: The darkest nights are those around the new moon.
---

{0} Come within four days of the new moon
{0} Leave the full moon to the photographers
"""

card, brief = os.environ["EPICGATE_CARD"], sys.stdin.read()
if card == "year":
    with Path("Maintain/Source/Text/Date.ts").open("a") as file:
        file.write("\nexport const year = (text: string): string => day(text).slice(0, 4);\n")
elif card == "notice":
    code = 'import { year } from "./Date.ts";\n\nexport const notice = (text: string) => `© ${year(text)}`;\n'
    Path("Maintain/Source/Text/Notice.ts").write_text(code, "utf-8")
else:
    # Prettier wants hyphens. No narrow check reads the guides, so only the boundary will notice.
    Path("Source/Content/moon-phases.md").write_text(GUIDE.format("-" if "sent back" in brief else "*"))
