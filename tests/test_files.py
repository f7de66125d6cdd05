import errno
import os
import stat
import subprocess
import sys

import pytest

from pgdefer.core.files import refuse_overwrite, replacing


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "model.json"
    path.write_bytes(b"earlier")
    return path


def write(path, error=None):
    with replacing(path) as file:
        file.write(b"later")
        if error:
            raise error


def test_the_file_changes_only_at_the_end(earlier):
    with replacing(earlier) as file:
        file.write(b"later")
        file.flush()
        assert earlier.read_bytes() == b"earlier"
    assert earlier.read_bytes() == b"later"
    assert list(earlier.parent.iterdir()) == [earlier]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_leaves_the_earlier_file_and_no_litter(earlier, error):
    with pytest.raises(type(error)):
        write(earlier, error)
    assert earlier.read_bytes() == b"earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


def test_errors_name_the_users_file(earlier):
    for path, error in [(earlier, OSError(errno.ENOSPC, "full")), (earlier / "in" / "x", None)]:
        with pytest.raises(OSError, match=r"model\.json") as caught:
            write(path, error)
        assert caught.value.filename == str(path)


def test_permissions_and_links_are_kept(earlier):
    earlier.chmod(0o640)
    link = earlier.with_name("link")
    link.symlink_to(earlier)
    write(link)
    assert link.is_symlink()
    assert earlier.read_bytes() == b"later"
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o640


def test_a_new_file_gets_the_usual_permissions(earlier):
    write(earlier.with_name("new"))
    assert earlier.with_name("new").stat().st_mode == earlier.stat().st_mode


def test_a_pipe_is_written_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe)
    assert os.read(reader, 10) == b"later"
    os.close(reader)
    assert pipe.is_fifo()


def test_redirected_standard_output_is_appended_to(earlier):
    code = (
        "import pgdefer.core.files as f\nwith f.replacing('/dev/stdout') as o: o.write(b' later')"
    )
    with earlier.open("ab") as output:
        subprocess.run([sys.executable, "-c", code], stdout=output, check=True)
    assert earlier.read_bytes() == b"earlier later"


def test_an_input_is_refused_by_any_name(earlier):
    soft, hard, other = map(earlier.with_name, ["soft", "hard", "other"])
    soft.symlink_to(earlier)
    hard.hardlink_to(earlier)
    other.write_bytes(b"earlier")
    for name in earlier, soft, hard:
        with pytest.raises(ValueError, match="would overwrite the input"):
            refuse_overwrite(name, [None, other, earlier])
    for name in other, earlier.with_name("new"), None:
        refuse_overwrite(name, [earlier])
