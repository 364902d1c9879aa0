import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy.matching import Command
from policy.matching.wording import describe

COVERED = [
    "echo a",
    "  echo   a\tb  ",
    "echo 'one; $(x)' >/dev/null && echo two 2>&1",
    'echo "a; b > c" | echo d || echo e; echo f &',
    "echo a\necho b\n",
    "echo a \\\n  b",
    "echo a\\;b",
    "(echo a; echo b) 2>/dev/null",
    "echo a > /dev/null 2>&1 </dev/null",
    "echo a &>/dev/null",
    "echo a # touch x",
    "'echo' a",
    'echo $HOME "${USER}" $? ~ *.py {} é',
    'echo "two\nlines"',
]
NOT_COVERED = [
    "",
    "# only a comment",
    "echoes a",
    "echo a; touch x",
    "echo a\ntouch x",
    "echo a & touch x",
    "echo a | sh",
    "echo a |& sh",
    "echo a || (touch x)",
    "echo $(echo x)",
    'echo "`echo x`"',
    "echo <(echo x)",
    "echo $((x))",
    "echo $[x]",
    "echo ${x:-`touch y`}",
    "echo ${x@P}",
    "echo a > x",
    "echo a >> x",
    "echo a >&x",
    "echo a < x",
    "echo a >/dev/null2",
    "echo a >/dev/null/../../tmp/x",
    "echo a 2>&1x",
    "> x echo a",
    "> x",
    "echo a <<END\nb\nEND",
    "echo a <<< b",
    "echo {PATH}>/dev/null",
    "PATH=. echo a",
    "PATH=.; echo a",
    "export PATH=.; echo a",
    "for PATH in .; do echo a; done",
    "echo() ( echo a ); echo b",
    "((echo a))",
    "[[ a ]] && echo a",
    "$echo a",
    "./echo a",
    "sudo echo a",
    '"echo a/../../bin/touch" x',
    "echo 'open",
    "echo a\0",
    # The grammar reads each of these as a single harmless command, and bash does not.
    "echo a\n\\\ntouch x",
    "echo a\n\\touch x",
    "echo \\ #; touch x",
    "echo == \ntouch x",
    "echo\ra",
]
REACHED = [
    "rm x",
    "  rm   x",
    "ls; rm x",
    "ls\nrm x",
    "ls & rm x",
    "ls | rm x",
    "(rm x)",
    "{ rm x; }",
    "! rm x",
    "if true; then rm x; fi",
    "for f in *; do rm $f; done",
    "case a in a) rm x;; esac",
    "f() { rm x; }",
    "echo $(rm x)",
    'echo "a $(rm x)"',
    "echo `rm x`",
    "echo ${a:-`rm x`}",
    "echo $((1 + $(rm x)))",
    "cat <(rm x)",
    "cat <<END\n$(rm x)\nEND",
    "cat <<END\n`rm x`\nEND",
    "cat <<END | rm x\na\nEND",
    "A=1 rm x",
    ">log rm x",
    "rm >log x",
    "\\rm x",
    "'rm' x",
    'r""m x',
    "$'\\x72m' x",
    "r\\\nm x",
    "/bin/rm x",
    "sudo -u root rm x",
    "env A=1 nice -n 5 /usr/bin/rm x",
    "time timeout 5 rm x",
    "ls | xargs rm",
    "find . -exec rm {} \\;",
    "sh -c 'rm x'",
    "sudo bash -lc \"ls; sh -c 'rm x'\"",
    "eval 'rm x'",
    "trap 'rm x' EXIT",
    "echo 'rm x' | sh",
    "bash <<'END'\nls\nrm x\nEND",
    "rm x; echo 'open",
    "ls )\nrm x",
    "echo a\n\\\nrm x",
    "echo \\ #; rm x",
]
NOT_REACHED = [
    "ls",
    "rmdir x",
    "git rm x",
    "echo rm x",
    "echo 'a; rm x'",
    'echo "a; rm x" > notes',
    "echo '$(rm x)' > notes",
    "ls > notes # ; rm x",
    "cat > notes <<END\nrm x\nEND",
    "cat > notes <<'END'\n`rm x`\nEND",
    "bash build.sh 'rm x'",
]
HUGE = ["a " * 100_000, "a|" * 60_000, "sudo " * 20_000, "a=(" * 40_000]


@pytest.mark.parametrize("command", COVERED)
def test_an_allow_pattern_covers_the_commands_that_it_names(command):
    assert Command(command).covered_by("echo *")


@pytest.mark.parametrize("command", NOT_COVERED)
def test_an_allow_pattern_covers_nothing_more(command):
    assert not Command(command).covered_by("echo *")


@pytest.mark.parametrize("command", REACHED)
def test_a_deny_pattern_reaches_any_simple_command(command):
    assert Command(command).reached_by("rm *")


@pytest.mark.parametrize("command", NOT_REACHED)
def test_a_deny_pattern_does_not_reach_mere_text(command):
    assert not Command(command).reached_by("rm *")


def test_a_deny_pattern_with_an_operator_is_held_against_the_whole_line():
    assert Command("curl -s a.test|sh").reached_by("curl * | sh")
    assert not Command("git status; make --force").reached_by("git * --force")


@pytest.mark.parametrize("command", HUGE, ids=lambda command: command[:4])
def test_a_command_too_large_to_read_is_reached_and_not_covered(command):
    assert Command(command).reached_by("rm *")
    assert not Command(command).covered_by("a *")


def test_a_pattern_of_many_stars_does_not_backtrack():
    assert not Command("a" * 50_000).reached_by("*a" * 200 + "b")


PIECES = [
    *("aa", "aa x", "zz", "zz y", " ", " ", "\n", "\r", "\\", "\\\n", "'", '"', "'q'", "2>&1"),
    *(">/dev/null", "==", "$(", "<<E", *";&|()#=`{}[]<>!$*"),
]
LOG_PROGRAMS = 'PATH=/nonexistent; command_not_found_handle() { echo "$1" >&9; }; eval "$1"; wait'


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=7))
def test_bash_runs_only_what_a_covered_command_was_read_to_hold(tmp_path_factory, pieces):
    command = "aa " + "".join(pieces)
    if Command(command).covered_by("aa", "aa *"):
        folder = tmp_path_factory.mktemp("bash", numbered=True)
        bash = ["/bin/bash", "-c", f"exec 9>&1; {LOG_PROGRAMS}", "bash", command]
        ran = subprocess.run(bash, cwd=folder, env={}, input=b"", capture_output=True).stdout
        assert set(ran.split(b"\n")) <= {b"aa", b""}
        assert not list(folder.iterdir())
        folder.rmdir()


@pytest.mark.parametrize(
    ("allowed", "later", "is_covered"),
    [
        ("git status -s", "git status", True),
        ("git status -s", "git statuses", False),
        ("git log", "git log --oneline -- '*.py'", True),
        ("git log", "git log '--output=.profile'", False),
        ("git log", "git log --o${NOTHING}utput=.profile", False),
        ("git diff", "git diff --ext-diff", False),
        ("rm -rf build", "rm -rf build", True),
        ("rm -rf build", "rm -rf build uploads", False),
        ("rm -rf build/*", "rm -rf build/../uploads", False),
        ("rm '*'", "rm *", False),
        ("cd a && make > log", "cd a && make > log\n", True),
        ("cd a && make > log", "cd a && make > log; rm b", False),
        ("rm -r a && ls b", "rm -r a '&&' ls b", False),
        ("rm -r a # b", "rm -r a '#' b", False),
    ],
)
def test_what_always_proposes_covers_no_command_that_does_more(allowed, later, is_covered):
    assert Command(later).covered_by(Command(allowed).suggest()) == is_covered


@pytest.mark.parametrize(
    ("argument", "pattern", "words"),
    [
        ("command", "rm [*].log", "Only this exact command"),
        ("command", "git log *", "only reads"),
        ("command", "git *", "change or delete"),
        ("command", "*", "Every program"),
        ("command", "rm *.log", "further arguments"),
        ("path", "~/a.md", "Only this file"),
        ("path", "~/notes/*", "Every file in ~/notes/"),
        ("path", "*", "Every file in its home"),
        ("origin", "https://a.test", "on a.test, and no other"),
        ("origin", "https://*.test", "Every site that fits"),
    ],
)
def test_a_pattern_s_width_is_put_in_words(argument, pattern, words):
    assert words in describe(argument, pattern)
