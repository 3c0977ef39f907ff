import subprocess

import pytest
from harness import BINARY


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """The Debian package, unpacked."""
    folder = tmp_path_factory.mktemp("package")
    subprocess.run(
        ["cpack", "--config", BINARY.parent / "CPackConfig.cmake", "-B", folder], check=True
    )
    (deb,) = folder.glob("*.deb")
    subprocess.run(["dpkg-deb", "--raw-extract", deb, folder / "root"], check=True)
    return folder / "root"
