import os
import pty
import re
import shlex
import subprocess

import numpy as np
import pytest
from support import CARETUNE, SMALL, caretune, patients, write_study


@pytest.fixture
def study(tmp_path):
    """A table with three open questions: the event, many rows without a label, and two leaks."""
    table = patients(400)
    is_event = table.outcome == "yes"
    table = table.assign(outcome=np.where(is_event, "B", "A"), **{"it's late": is_event * 1, "score": is_event * 7})
    return write_study(tmp_path, table.assign(outcome=table.outcome.mask(table.index % 4 == 0)), SMALL)


def at_a_terminal(study, typed):
    """The exit status, the results, and what the terminal showed."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    command = [CARETUNE, "run", study, "--dry-run"]
    done = subprocess.run(command, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, text=True, timeout=100)
    os.set_blocking(keyboard, False)
    with os.fdopen(keyboard, "rb") as screen:
        shown = screen.read().decode()
    os.close(terminal)
    return done.returncode, done.stdout, shown


def test_all_questions_come_at_once_before_ray_and_their_flags_settle_them(study):
    imports = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    asked = caretune("run", study, status=2, cwd=study.parent, env=imports).stderr
    assert "caretune has 3 questions" in asked
    assert " ray\n" not in asked
    assert not (study.parent / "runs").exists()
    first_answers = [re.search("add to the command: (.*)", part)[1] for part in re.split(r"\n\d\. ", asked)[1:]]
    plan = caretune("run", study, "--dry-run", *shlex.split(" ".join(first_answers))).stdout
    assert "'crp'" in plan
    assert "'score'" not in plan


def test_a_terminal_asks_and_says_what_to_type_next_time(study):
    status, plan, shown = at_a_terminal(study, "\n9\n2\n1\n3\n1\n2\n")
    assert status == 0
    assert "'score'" in plan
    assert "it's late" not in plan
    flags = re.search("add: (.*)", shown)[1]
    assert "--positive B" in flags
    assert caretune("run", study, "--dry-run", *shlex.split(flags)).stdout == plan


def test_a_user_may_stop_instead_of_answering(study):
    status, plan, shown = at_a_terminal(study, "3\n")
    assert (status, plan) == (2, "")
    assert "--positive B" in shown
