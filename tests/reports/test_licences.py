"""The notices that travel inside the binary."""

import re
import shutil


def test_a_copied_binary_prints_the_notices_of_its_libraries(hotwarp, tmp_path):
    installed = (hotwarp.binary.parent / "THIRD_PARTY_LICENCES.txt").read_text()
    hotwarp.binary = shutil.copy(hotwarp.binary, tmp_path)
    text = hotwarp("--licences").stdout
    assert text == installed == hotwarp("--licenses").stdout
    assert "HOTWARP_STATIC=OFF" in text and "NVIDIA's nvToolsExt.h" in text
    if shutil.which("dpkg-query"):
        assert {"cli11", "fmtlib", "glibc", "protozero", "rapidjson"} <= set(re.findall(r"={80}\n(\S+) ", text))
        assert "GNU LESSER GENERAL PUBLIC LICENSE" in text
    else:
        assert "Missing notices" in text
