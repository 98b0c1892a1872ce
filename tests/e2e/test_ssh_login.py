"""Logins follow the user's OpenSSH set-up, and host keys are checked strictly."""

import socket
import subprocess
import tempfile
import termios

import pytest

from support.harness import wait_for
from support.remote import ALIAS, Terminal
from support.sshd import PASSWORD, USER, make_key, system_file

CONTENT = b"weights" * 100
# A setting that libssh lacks, so that the system's ssh makes the login.
OPENSSH = "BindAddress 127.0.0.1"
both_transports = pytest.mark.parametrize("transport", ["", OPENSSH], ids=["libssh", "openssh"])
PULL = ("pull", f"{ALIAS}:model.bin")


@pytest.fixture(autouse=True)
def model(site):
    site.put("model.bin", CONTENT)


def assert_pulls(site, **options):
    site.run(*PULL, **options)
    assert site.local("model.bin") == CONTENT


def assert_refused(site, *words, **options):
    complaint = site.run(*PULL, expect=1, **options).stderr
    assert all(word in complaint.lower() for word in words), complaint
    assert site.arrived() == []


def known_hosts(site, *lines):
    path = site.server.root / "known_hosts"
    path.write_text("".join(f"[127.0.0.1]:{site.server.port} {line}\n" if line.startswith("ssh-")
                            else f"{line}\n" for line in lines))
    return path


def keygen(*args):
    return subprocess.run(["ssh-keygen", "-q", *args], check=True, capture_output=True)


@pytest.fixture
def short_dir():
    """A socket's path must be shorter than pytest's folders are."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield folder


@pytest.fixture
def agent(site, short_dir):
    path = f"{short_dir}/agent"
    process = subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.PIPE,
                               env=site.box.env)
    process.stdout.readline()

    def add(key):
        subprocess.run(["ssh-add", "-q", key], check=True,
                       env=site.box.env | {"SSH_AUTH_SOCK": path})
        return f"IdentityAgent {path}"
    yield add
    process.kill()
    process.communicate()


@pytest.mark.parametrize("transport, client", [("", "libssh"), (OPENSSH, "OpenSSH")])
def test_libssh_makes_the_login_unless_it_lacks_a_setting(site, transport, client):
    site.server.settings = ["LogLevel DEBUG1"]
    site.configure(transport)
    assert_pulls(site)
    assert f"remote software version {client}" in site.server.log()
    assert site.server.connections == 1


def test_includes_matches_and_tokens_of_a_named_config(site):
    other = site.box.root / "other config"
    site.server.client_key.rename(site.server.root / f"{ALIAS}-{USER}.key")
    block = site.server.entry("x", f"IdentityFile {site.server.root}/%n-%r.key")
    (site.box.root / "included").write_text(block.replace("Host x", f"Match originalhost {ALIAS}"))
    other.write_text(f"Include {site.box.root}/included\n")
    site.config.write_text("Host *\n  ProxyCommand false\n")
    site.run(*PULL, f"remote.sshConfig={other}")
    assert site.local("model.bin") == CONTENT


@both_transports
@pytest.mark.parametrize("hops", [1, 2])
def test_jump_hosts(site, transport, hops):
    gates = {f"gate_{number}": site.add_server(f"gate{number}") for number in range(hops)}
    site.configure(transport, f"ProxyJump {','.join(gates)}")
    with site.config.open("a") as config:
        config.writelines(gate.entry(alias) for alias, gate in gates.items())
    assert_pulls(site)
    assert [gate.connections for gate in gates.values()] == [1] * hops


@pytest.mark.parametrize("hop, host", [
    ("127.0.0.1", "127.0.0.1"), ("researcher@127.0.0.1", "127.0.0.1"), ("[::1]", "::1"),
    ("researcher@[::1]:{port}", "::1"), ("ssh://gate:{port}", "gate")])
def test_a_jump_host_may_be_an_address(site, hop, host):
    gate = site.add_server("gate")
    site.configure("ProxyJump " + hop.format(port=gate.port))
    entry = gate.entry(host)
    if "port" in hop:
        entry = entry.replace(f"  Port {gate.port}\n", "")
    site.config.write_text(site.config.read_text() + entry)
    assert_pulls(site)
    assert gate.connections == 1


def test_a_jump_host_with_a_changed_key_is_refused(site):
    gate = site.add_server("gate")
    gate.host_key = make_key(site.box.root / "earlier_key")
    site.configure("ProxyJump gate")
    site.config.write_text(site.config.read_text() + gate.entry("gate", "StrictHostKeyChecking no"))
    assert_refused(site, "host key")
    assert (gate.connections, site.server.connections) == (1, 0)


@pytest.mark.parametrize("wrapper", ["{}", "sh -c 'seq 100000 >&2; exec {}'"],
                         ids=["quiet", "talkative"])
def test_proxy_command(site, wrapper):
    gate = site.add_server("gate")
    site.configure("ProxyCommand " + wrapper.format(f"ssh -F {site.config} -W %h:%p gate"))
    site.config.write_text(site.config.read_text() + gate.entry("gate"))
    assert_pulls(site)
    assert gate.connections == 1


@both_transports
@pytest.mark.parametrize("checking", ["ask", "no"])
def test_a_changed_host_key_is_always_refused(site, transport, checking):
    site.configure(transport, f"StrictHostKeyChecking {checking}")
    known_hosts(site, make_key(site.box.root / "earlier_key"))
    assert_refused(site, "changed", "known_hosts:1")
    assert site.server.connections == 1 and "Accepted" not in site.server.log()


@both_transports
def test_a_revoked_key_is_refused_though_it_is_also_known(site, transport):
    site.configure(transport, "StrictHostKeyChecking no")
    known_hosts(site, site.server.host_key, f"@revoked * {site.server.host_key}")
    assert_refused(site, "revoked")


@both_transports
def test_an_unknown_host_is_refused_off_a_terminal(site, transport):
    site.configure(transport)
    path = known_hosts(site)
    assert_refused(site, "host key", input="yes\n")
    assert path.read_text() == ""


@both_transports
@pytest.mark.parametrize("reply, status", [("yes", 0), ("no", 1)])
def test_an_unknown_host_is_asked_about_on_a_terminal(site, transport, reply, status):
    site.configure(transport, "HashKnownHosts yes")
    path = known_hosts(site)
    fingerprint = keygen("-lf", site.server.root / "host_key").stdout.split()[1].decode()
    with Terminal(site.box, *PULL) as terminal:
        terminal.expect(fingerprint)
        terminal.answer("(yes/no", reply)
        assert terminal.finish() == status
    assert path.read_text().startswith("|1|") == (reply == "yes")
    if reply == "yes":
        keygen("-F", f"[127.0.0.1]:{site.server.port}", "-f", path)
        assert_pulls(site)


def test_accept_new_adds_the_key_to_a_file_without_a_last_newline(site):
    site.configure("StrictHostKeyChecking accept-new")
    path = known_hosts(site)
    path.write_text("# a note")
    assert_pulls(site)
    assert path.read_text() == f"# a note\n[127.0.0.1]:{site.server.port} {site.server.host_key}\n"


def test_a_hashed_host_key_alias_in_a_second_file(site):
    second = site.box.root / "more hosts"
    second.write_text(f"cluster {site.server.host_key}\n")
    keygen("-H", "-f", second)
    site.configure("HostKeyAlias cluster", f'UserKnownHostsFile {site.box.root}/none "{second}"')
    assert_pulls(site)


def test_the_known_one_of_several_host_keys_is_asked_for(site):
    second = make_key(site.server.root / "second_key", kind="ecdsa")
    site.server.settings = [f"HostKey {site.server.root}/second_key"]
    known_hosts(site, f"[127.0.0.1]:{site.server.port} {second}")
    assert_pulls(site)


def test_host_and_user_certificates(site):
    root = site.server.root
    authority = make_key(root / "ca")
    keygen("-s", root / "ca", "-I", "host", "-h", "-n", "127.0.0.1", root / "host_key.pub")
    keygen("-s", root / "ca", "-I", "user", "-n", USER, root / "client_key.pub")
    site.server.settings = [f"HostCertificate {root}/host_key-cert.pub", "AuthorizedKeysFile none",
                            f"TrustedUserCAKeys {root}/ca.pub"]
    known_hosts(site, f"@cert-authority * {authority}")
    assert_pulls(site)


def test_a_passphrase_is_asked_for_once_and_not_shown(site):
    key = site.box.root / "locked"
    site.server.authorize(make_key(key, "open up"))
    site.put("model.bin", CONTENT * 1000)
    relay = site.relay(f"IdentityFile {key}")
    assert_refused(site, "passphrase")
    relay.cuts = [200_000]
    with Terminal(site.box, *PULL) as terminal:
        terminal.answer("passphrase for key", "wrong")
        terminal.answer("passphrase for key", "open up")
        assert terminal.finish() == 0
        assert "reconnecting" in terminal.text and "open up" not in terminal.text


@pytest.mark.parametrize("reply, status", [(PASSWORD + "\n", 0), ("\x03", -2)])
def test_password(site, reply, status):
    site.server.settings = ["PasswordAuthentication yes", "PubkeyAuthentication no"]
    assert_refused(site, "permission denied", "terminal")
    with Terminal(site.box, *PULL) as terminal:
        terminal.expect("password: ")
        terminal.type(reply)
        assert terminal.finish() == status
        assert PASSWORD not in terminal.text
        assert termios.tcgetattr(terminal.far)[3] & termios.ECHO


@both_transports
def test_a_key_and_then_a_keyboard_interactive_code(site, transport):
    services = site.box.root / "pam"
    services.mkdir()
    (services / "codes").write_text(f"{USER}:314159:sshd\n")
    matrix = system_file("lib*/pam_wrapper/pam_matrix.so", "lib/*/pam_wrapper/pam_matrix.so")
    (services / "sshd").write_text(f"auth required {matrix} passdb={services}/codes\n"
                                   "account required pam_permit.so\n"
                                   "session required pam_permit.so\n")
    site.server.daemon_env = {"LD_PRELOAD": "libpam_wrapper.so libnss_wrapper.so",
                              "PAM_WRAPPER": "1", "PAM_WRAPPER_SERVICE_DIR": str(services)}
    site.server.settings = ["UsePAM yes", "KbdInteractiveAuthentication yes",
                            "AuthenticationMethods publickey,keyboard-interactive"]
    site.configure(transport)
    with Terminal(site.box, *PULL) as terminal:
        terminal.answer("Password: ", "314159")
        assert terminal.finish() == 0, terminal.text
    assert site.local("model.bin") == CONTENT


@pytest.mark.parametrize("name", ["%C", "100%%-%r"])
def test_a_control_master_spares_the_login(site, short_dir, name):
    site.configure(f"ControlPath {short_dir}/{name}")
    master = subprocess.Popen(["ssh", "-F", site.config, "-M", "-N", ALIAS], env=site.box.env,
                              stdin=subprocess.DEVNULL)
    check = ["ssh", "-F", site.config, "-O", "check", ALIAS]
    wait_for(lambda: subprocess.run(check, capture_output=True).returncode == 0)
    site.server.settings = ["PubkeyAuthentication no"]
    assert_pulls(site)
    assert site.server.connections == 1 and master.poll() is None
    master.kill()
    master.wait()


def test_the_agent_is_used_unless_identities_only_forbids_it(site, agent):
    setting = agent(site.server.client_key)
    make_key(site.box.root / "stranger")
    site.configure(setting, f"IdentityFile {site.box.root}/stranger", "IdentitiesOnly yes")
    assert_refused(site, "permission denied")
    site.configure(setting, f"IdentityFile {site.box.root}/stranger")
    assert_pulls(site)


def test_identities_only_picks_a_key_from_the_agent(site, agent):
    site.configure(agent(site.server.client_key), "IdentitiesOnly yes")
    site.server.client_key.unlink()
    assert_pulls(site)


@both_transports
def test_settings_for_a_login_do_not_disturb_a_copy(site, transport):
    site.configure(transport, "RequestTTY force", "RemoteCommand tmux attach", "Compression yes",
                   "PermitLocalCommand yes", "LocalCommand echo hello")
    assert_pulls(site)


def test_an_algorithm_that_libssh_lacks(site):
    site.server.settings = ["Ciphers aes128-ctr", "MACs umac-64-etm@openssh.com"]
    assert_pulls(site)


@both_transports
def test_a_closed_port_is_named(site, transport):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        site.configure(transport, port=held.getsockname()[1])
        assert_refused(site, "refused", f"port {held.getsockname()[1]}")


def test_a_bad_alias_or_config_is_a_usage_error(site):
    assert "not the name" in site.run("pull", "--host=-oBatchMode=yes", "a", expect=2).stderr
    assert "missing" in site.run(*PULL, "remote.sshConfig=missing", expect=2).stderr
    site.configure("Prot 22")
    assert "line 2" in site.run(*PULL, expect=2).stderr
