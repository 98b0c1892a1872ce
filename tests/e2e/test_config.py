"""`config`, `init` and `help keys`: both syntaxes, layers, values, placeholders and limits."""

import json
import random
import re

import pytest

from support.harness import ROOT, SAMPLES

EXPECTED = SAMPLES / "props" / "expected.json"


def values(box, *args, **options):
    shown = box.json("config", *args, **options)["settings"]
    return {key: entry["value"] for key, entry in shown.items()}


def raw(box, name, content):
    (box.dir / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return box.json("config", "--raw", name)


def refusal(box, text, name="a.conf"):
    (box.dir / name).write_text(text)
    return box.run("config", name, expect=2).stderr


if EXPECTED.exists():
    @pytest.mark.parametrize("name,expected", json.loads(EXPECTED.read_text()).items())
    def test_real_files_read_as_java_reads_them(box, name, expected):
        path = EXPECTED.parent / name
        if isinstance(expected, str):
            assert re.search(rf"{name}:\d+: malformed", box.run("config", path, expect=2).stderr)
        else:
            assert box.json("config", "--raw", path) == expected
            loaded = values(box, path)
            assert {key: loaded[key] for key in expected} == expected


def test_properties_syntax(box):
    text = ("# note \\\n! note\n  a = 1 \nb:2\nc 3\nd\ne==\nf\\ g\\:=\\ \\t\\u00e9\\q\n"
            "h = one \\\n    # two\\\\\ni=\\uD83D\\uDE00\nj=\\u00\\\n  41\n=k\na = last \nl=x\\")
    assert raw(box, "a.properties", text) == {
        "a": "last ", "b": "2", "c": "3", "d": "", "e": "=", "f g:": " \téq", "h": "one # two\\",
        "i": "😀", "j": "A", "": "k", "l": "x"}


@pytest.mark.parametrize("name,text", [
    ("a.properties", "gpu.count = 2\ncity = Málaga\n"),
    ("a.cfg", 'gpu = {\n  count = 2;\n};\ncity = "Málaga"; # note\n')])
def test_any_way_of_saving_reads_alike(box, name, text):
    saved = [text.encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")]
    saved += [text.encode("latin-1"), text.replace("\n", "\r\n"), text.replace("\n", "\r"),
              text.rstrip(), text.replace(" ", "\u00a0"),
              text.replace(" ", "\u00a0").encode("latin-1")]
    for content in saved:
        assert raw(box, name, content) == {"gpu.count": "2", "city": "Málaga"}, content


@pytest.mark.parametrize("content,value", [
    (b"a = x" + bytes(range(0xA1, 0x100)), "x" + bytes(range(0xA1, 0x100)).decode("latin-1")),
    (b"# \x81\x8d\x9d\na = x\x96\x92\xe9", "x\u2013\u2019\u00e9"),
    (b"\xef\xbb\xbfa = \xe9", "\u00e9"),
    ("a = \U0001F600\u4e2d".encode("utf-16-be"), "\U0001F600\u4e2d"),
    ("a = \udc00x\ud800".encode("utf-16", "surrogatepass"), "\ufffdx\ufffd"),
], ids=["latin-1", "windows", "bom-then-latin-1", "pair", "halves"])
def test_every_character_of_an_encoding_is_read(box, content, value):
    assert raw(box, "a.properties", content) == {"a": value}


def test_an_extension_may_be_in_capitals(box):
    assert raw(box, "A.CFG", '// note\nname = "x";\n') == {"name": "x"}


def test_libconfig_numbers_are_exact(box):
    text = ("a = 12884901888; b = 5000000000L; c = 0xFFFFFFFF; d = -3000000000; e = 1e-3;\n"
            'f = 99999999999999999999; g = [1, 5000000000]; h = ({x = TRUE;}, {x = "y" "z";});')
    assert raw(box, "a.cfg", text) == {
        "a": "12884901888", "b": "5000000000", "c": "4294967295", "d": "-3000000000", "e": "1e-3",
        "f": "99999999999999999999", "g": "1,5000000000", "h.0.x": "true", "h.1.x": "yz"}


def test_libconfig_is_one_language_whatever_the_library(box):
    text = r'a = 0o17; b = 0Q7L; c = [1, 2, /* more */ ]; d = ("x", (3,),); e = "\bloss\\b\t";'
    assert raw(box, "a.cfg", text) == {
        "a": "15", "b": "7", "c": "1,2", "d.0": "x", "d.1": "3", "e": "\\bloss\\b\t"}


@pytest.mark.parametrize("line,cause", [
    ("b = [1,,2];", "comma"), ("b = 0o8;", "not a number"),
    ("b = 12G;", '"12G"'), ("b.c = 1;", "no dots"), ("b = 1 2;", "syntax error"),
    ("b = “x”;", "curly quote"), ('b = "x;', "never closed"), ("/* b", "never closed"),
    ("b = cpu;", "needs quotes"), ("a = 2;", "duplicate"), ("}", "closes nothing"),
    ("b = {", "missing"), ('@include "."', "directory"), ('@include "a.cfg"', "cycle"),
    ("b = 0x1FFFFFFFFFFFFFFFF;", "not a number"), ("b = " + "(" * 100, "limit"),
    ('b = = "x";', "syntax error")])
def test_libconfig_errors_name_the_line(box, line, cause):
    message = refusal(box, f"a = 1;\n{line}\n", "a.cfg")
    assert "a.cfg:2" in message and cause in message


def test_libconfig_includes_keep_their_origins(box):
    box.write("sub/part.cfg", "\n# note\nbig = 12884901888; # last".lstrip("\n"))
    box.write("sub/a.cfg", 'g = {\n@include "part.cfg"\nafter = 1;\n};\n')
    shown = box.json("config", "sub/a.cfg")["settings"]
    assert (shown["g.big"]["value"], shown["g.big"]["origin"]) == ("12884901888", "sub/part.cfg:2")
    assert shown["g.after"]["origin"] == "sub/a.cfg:3"


def test_other_names_are_libconfig_only_with_a_group(box):
    assert raw(box, "a.conf", "g:\n{\n a = 1; }") == {"g.a": "1"}
    assert raw(box, "a.conf", "g = { a = 1; };") == {"g.a": "1"}
    assert raw(box, "a.conf", "g = {a: 1}\nh.i = 2") == {"g": "{a: 1}", "h.i": "2"}
    assert raw(box, "a.conf", "g = {key}={value}") == {"g": "{key}={value}"}
    assert raw(box, "a.properties", "g = { a = 1; }") == {"g": "{ a = 1; }"}


def test_each_layer_beats_the_ones_before(box):
    files = ["../home/.config/runner/defaults.properties", "runner.properties", "c/base/one.conf",
             "c/two.conf", "c/main.conf"]
    for rank, name in enumerate(files):
        box.write(name, "".join(f"k{key} = {rank}\n" for key in range(rank, 6)))
    with open(box.dir / files[-1], "a") as main:
        main.write("run.extends = base/one.conf, two.conf\n")
    shown = box.json("config", files[-1], "k5=5")["settings"]
    assert [shown[f"k{key}"]["value"] for key in range(6)] == list("012345")
    assert [shown[f"k{key}"]["origin"] for key in (2, 4, 5)] == [
        "c/base/one.conf:1", "c/main.conf:1", "command line"]
    assert shown["run.name"] == {"value": "main", "origin": "default", "default": True}


@pytest.mark.parametrize("text,args,count", [
    ("training.sli = auto", [], "2, 1"), ("training.sli = Yes", [], "2"),
    ("gpu.count = 4\ntraining.sli = true", [], "4"), ("gpu.count = 4", ["training.sli=false"], "1"),
    ("training.sli = true", ["gpu.count=0"], "0")])
def test_sli_and_count(box, text, args, count):
    assert values(box, box.write("a.conf", text), *args)["gpu.count"] == count


@pytest.mark.parametrize("key,typed,plain", [
    ("gpu.yield", ["True", "yes", "true;", '"true"', "ON", "“true”", "1 # note"], "true"),
    ("training.epochs", ['"64"', "64  # note", "64;", "64\u00a0", "6_4", "'64'; // n"], "64"),
    ("cuda.maximumHostCache", ["12G", "12 GB", "12gib", "12884901888", "12288M"], "12884901888"),
    ("gpu.memory", ["1.5GiB", "1536 mb"], "1610612736"),
    ("cluster.walltime", ["2h30m", "02:30:00", "2.5 hours", "150min", "0-02:30:00"], "9000"),
    ("checkpoint.signal", ["usr1", "SIGUSR1"], "USR1"),
    ("gpu.whenAbsent", ["CPU"], "cpu"), ("gpu.devices", ["3,0-1", "[3, 0, 1]"], "3, 0, 1"),
    ("checkpoint.dir", ["a#b  # note", '"a#b"'], "a#b"), ("run.name", ["my run!"], "my-run"),
    ("trainer.command", ['"a  b"', "a\u00a0'b'  # note", "a b;"], "a b"),
    ("trainer.command", ['"/my dir/a"'], "'/my dir/a'"),
    ("score.pattern", [r"(?<loss>\d+)\b", r"(?<loss>\\d+)\\b"], r"(?<loss>\d+)\b")])
def test_values_as_people_type_them(box, key, typed, plain):
    for text in typed:
        assert values(box, box.write("a.conf", f"{key} = {text}"))[key] == plain, text
    assert values(box, f"{key}={typed[-1]}")[key] == plain


@pytest.mark.parametrize("line,cause", [
    ("cluster.walltime = 10", "unit"), ("cluster.walltime = 10:00", "unit"),
    ("gpu.memory = 4", "unit"), ("gpu.memory = 1,5G", "size"), ("gpu.memory = 9999999P", "large"),
    ("training.epochs = 1.5", "whole number"), ("training.persistence.batchSize = 0", "at least 1"),
    ("gpu.whenBusy = maybe", "wait, fail"), ("training.sli = 2", "or auto"),
    ("gpu.devices = 0, 0", "twice"), ("gpu.count =", "needs a value"),
    ("checkpoint.signal = KILL", "USR1"), ("score.pattern = (?<loss>", "parenthesis"),
    ("run.name = ../up", "folder"), ("run.id = 3", "pass.run.id"),
    ("training.sl1 = true", "training.sli"), ("GPU.count = 1", "gpu.count"),
    ("gpu.cuont = 1", "gpu.count"), ("when.singel.a = 1", "when.single.a"),
    ("when.sli.training.epoch = 1", "training.epochs"), ("evn.SEED = 1", "env.SEED"),
    ("sweep.vary.gpu.memroy = 1G", "gpu.memory"), ("when.sli.gpu.count = 2", "place"),
    ("when.resume.training.epochs = many", "whole number"),
    ("when.sli.trainer.command = ${nothing}", "${nothing}"),
    ("gpu.count = ${run.attempt}", "place"), ("env.A = ${env.NOT_SET_ANYWHERE}", "not set"),
    ("trainer.command = a | b", "sh -c"), ("trainer.command = a && b", "sh -c"),
    ("trainer.command = a >log", "sh -c"), ("trainer.command = a 'b", "never closed"),
    ("trainer.command = a “b c”", "curly"), ("trainer.command = a –b", "dash"),
    ("trainer.command = SEED=1 a", "env.SEED"), ("trainer.command = a ${b", "$${"),
    ("trainer.forward = --{key}", "{value}"), ("a = ${b}\nb = ${a}", "cycle"),
    ("run.extends = a.conf", "cycle"), ("run.extends = gone.conf", "gone.conf"),
    ("a = C:\\users", "\\u"), ("a = \0", "NUL")])
def test_wrong_lines_are_named_with_their_cause(box, line, cause):
    message = refusal(box, f"# first\n{line}\n")
    assert re.search(r"a\.conf:[23]: ", message) and cause in message


def test_the_trainers_keys_are_left_alone(box):
    theirs = {"training.l2": "True;", "training.seed": "12G", "end.time": "10", "mass.unit": "kg",
              "env.max.steps": "${home}/x", "training.persistence.type": "a # b",
              "pass.training.epoch": "3", "gpu.type": '"x"', "model.dir": "$HOME ${ ~"}
    box.write("a.conf", "".join(f"{key} = {value}\n" for key, value in theirs.items()))
    done = box.run("config", "--json", "a.conf")
    shown = json.loads(done.stdout)["settings"]
    assert {key: shown[key]["value"] for key in theirs} == theirs and not done.stderr


def test_a_near_miss_of_a_later_key_only_warns(box):
    assert "cluster.successors" in box.run("config", "cluster.successor=1").stderr


def test_placeholders(box):
    box.write("a.conf", """
        n = 3  # three
        gpu.count = ${n}
        env.PATH = bin:${env.PATH}
        env.WHO = ${env.NAME}
        text = ${gpu.count} $${n} ${unknown} ${env.WHO}
        trainer.setup = echo ${n}
        """)
    shown = values(box, "a.conf", env={"NAME": "${n}", "PATH": "/bin"})
    assert [shown[key] for key in ("gpu.count", "env.PATH", "env.WHO", "trainer.setup")] == [
        "3", "bin:/bin", "${n}", "echo ${n}"]


@pytest.mark.parametrize("text,args,warning", [
    ("trainer.command = a", ["lr=1"], "lr is overridden"),
    ("trainer.command = a ${b}\nb = x${lr}", ["lr=1"], None),
    ("trainer.command = a ${run.config}", ["lr=1"], None),
    ("trainer.command = a\ntrainer.forward = {key}={value}", ["lr=1"], None),
    ("trainer.command = a\ntrainer.configFile = f", ["lr=1"], None),
    ("trainer.command = a", ["gpu.count=0"], None),
    ("trainer.command = a\nsweep.vary.lr = 1, 2", [], "lr is swept"),
    ("trainer.command = a ${lr}\nsweep.vary.lr = 1, 2", [], None),
    ("trainer.command = a\nrestart.onOom = shrink\ntraining.persistence.batchSize = 8", [],
     "halved"),
    ("trainer.command = a\nwhen.sli.training.persistence.batchSize = 100", [], "96 or 128"),
    ("trainer.command = a\ncheckpoint.dir = $HOME/models", [], "write ${env.HOME}"),
    ("trainer.command = a\nenv.PATH = bin:$PATH", [], "write ${env.PATH}"),
    ("trainer.command = a --data $HOME/data", [], "write ${env.HOME}"),
    ("trainer.command = sh -c 'a $HOME'\nenv.PASSWORD = a$b1\nown = $HOME", [], None),
    ("trainer.command = a \\ \n  --lr 1", [], "a.conf:2: --lr is read as a key"),
    ("[gpu]\ncount = 2\ntrainer.command = a", [], "starts no section"),
    ("trainer.command = a\nexport SEED=1", [], "write env.NAME"),
    ("trainer.command = a\ncheckpoint.dir = ~ada/models", [], "only ~/"),
    ("trainer.command = a\ntitle = “x”", [], "curly")])
def test_warnings(box, text, args, warning):
    said = box.run("config", box.write("a.conf", text), *args).stderr
    assert warning in said if warning else not said


def test_a_current_folder_that_is_gone_is_not_taken_for_the_root(box):
    gone = box.dir / "gone"
    gone.mkdir()
    assert "which is gone" in box.run("config", cwd=gone, preexec_fn=gone.rmdir, expect=2).stderr


def test_what_is_no_config_is_refused(box):
    assert "16 MiB" in box.run("config", "/dev/zero", expect=2).stderr
    assert "cannot read gone.conf" in box.run("config", "gone.conf", expect=2).stderr


@pytest.mark.parametrize("name", ["a.properties", "a.cfg"])
def test_a_hundred_thousand_keys(box, name):
    box.write(name, "".join(f"key{n} = {n}\n" for n in range(100_000)))
    assert re.search(rf"key99999 +99999 +{name}:100000\n", box.run("config", name).stdout)


@pytest.mark.parametrize("seed", range(3))
def test_what_raw_prints_reads_back_the_same(box, seed):
    chance = random.Random(seed)

    def text():
        return "".join(chance.choices("ab =:#!\\\t\n\r\fu0é漢😀\u00a0${}\"", k=chance.randrange(9)))

    def escaped(word):
        units = word.encode("utf-16-be").hex()
        return "".join("\\u" + units[at:at + 4] for at in range(0, len(units), 4))

    pairs = {text(): text() for _ in range(400)}
    lines = "".join(f"{escaped(key)}={escaped(value)}\n" for key, value in pairs.items())
    assert raw(box, "a.properties", lines) == pairs
    assert raw(box, "b.properties", box.run("config", "--raw", "a.properties").stdout) == pairs


@pytest.mark.parametrize("args,name", [([], "train.properties"), (["new/a.cfg"], "new/a.cfg")])
def test_init_writes_a_config_and_replaces_none(box, args, name):
    box.run("init", *args)
    assert not box.run("config", name).stderr
    assert values(box, name)["training.epochs"] == "20"
    box.write(name, "mine")
    assert "already exists" in box.run("init", *args, expect=1).stderr
    assert (box.dir / name).read_text() == "mine"


def test_the_manual_lists_every_key_as_help_does(box):
    listed = re.findall(r"^(\S+) = .*?(?:  \((?:default: )?(.*)\))?\n    (.*)$",
                        box.run("help", "keys").stdout, re.MULTILINE)
    manual = re.findall(r"^\| `(\w+\.[\w.]+)` \| .*? \| (.*?) ?\| (.*) \|$",
                        (ROOT / "docs/keys.md").read_text(), re.MULTILINE)
    assert len(listed) > 70
    assert [tuple(cell.replace("`", "") for cell in row) for row in manual] == listed


def test_a_variable_may_start_at_home(box):
    env = box.json("train", "--dry-run", "gpu.count=0", "env.A=~/cache/", "env.B=~x", "env.C=a~/",
                   "--", "true")["env"]
    assert [env[name] for name in "ABC"] == [f"{box.home}/cache/", "~x", "a~/"]


@pytest.mark.parametrize("typed, meant", [
    ("INFO \u00a0", "INFO"), ('"a # b "  # note', "a # b "), ("'a'", "a"), ("4  # note", "4"),
    ('"a" "b"', '"a" "b"'), ('"open', '"open'), ("#fff", "#fff"), ("a#b;", "a#b;"), ('""', ""),
    ("try #3", "try #3"), ("$(a) 'b' # c ", "$(a) 'b' # c"),
    (r'\"a" \# b\ ', '"a" # b ')])
def test_a_variable_is_read_as_it_was_meant(box, typed, meant):
    (box.dir / "a.conf").write_text(f"env.A = {typed}\n")
    assert values(box, "a.conf")["env.A"] == meant


def test_a_variable_that_has_been_unquoted_already_stays_whole(box):
    box.write("a.cfg", r'env = { A = "\"a\" # b "; };')
    shown = values(box, "a.cfg", "env.B='b'")
    assert (shown["env.A"], shown["env.B"]) == ('"a" # b ', "'b'")
    box.write("b.properties", box.run("config", "--raw", "a.cfg").stdout)
    assert values(box, "b.properties")["env.A"] == shown["env.A"]


@pytest.mark.parametrize("key", ["run.tags", "run.after", "code.exclude", "code.include",
                                 "gpu.model", "remote.pool"])
def test_a_list_is_read_as_people_write_one(box, key):
    for typed in ("a,b", '"a, b"', '"a", "b"', "[a, b]", "['a', 'b',] # two", "a; b", "“a”, “b”"):
        box.write("a.properties", f"{key} = {typed}\n")
        assert values(box, "a.properties")[key] == "a, b", typed


@pytest.mark.parametrize("typed, read", [("[Bb]uild, *.[oa]", "[Bb]uild, *.[oa]"),
                                         ('["*.[oa]", "my data/"]', "*.[oa], my data/")])
def test_a_glob_keeps_its_own_brackets(box, typed, read):
    assert values(box, f"code.exclude={typed}")["code.exclude"] == read


@pytest.mark.parametrize("typed, warned", [("a.py b.py", True), ('"my data/", b', False),
                                           ("a.py, b.py # not these", False)])
def test_globs_without_a_comma_between_them_are_pointed_out(box, typed, warned):
    shown = box.run("train", "--dry-run", "gpu.count=0", f"code.exclude={typed}", "--", "true")
    assert ("is one glob" in shown.stderr) == warned


def test_a_note_or_tag_may_name_a_number(box):
    read = values(box, "run.note=fix #12 again # for now", "run.tags=#12, base")
    assert (read["run.note"], read["run.tags"]) == ("fix #12 again", "#12, base")
