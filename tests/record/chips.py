"""Records which of the counters that hotwarp names exist on each chip. Needs ncu, and no GPU.

python3 tests/record/chips.py PATH_OF_NCU > tests/data/chip_metrics.tsv
"""

import re
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "src"
NAMING = ["model/kernels/metric_names.hpp", "model/kernels/gpu_facts.cpp", "diagnose/kernel/model.cpp"]

named = {name for file in NAMING for name in re.findall(r'"([a-z0-9]+__\w+)', (SOURCES / file).read_text())}
for chip in dict.fromkeys(re.findall(r'", "(\w+)", Market', (SOURCES / "model/kernels/gpu_facts.cpp").read_text())):
    listing = subprocess.check_output([sys.argv[1], "--query-metrics", "--chips", chip], text=True)
    print(chip, *sorted(named & set(listing.split())), sep="\t")
