import contextlib
import subprocess
import sys


@contextlib.contextmanager
def serving(command, folder, *options):
    """Runs `salfast COMMAND serve` on loopback. Gives the process and its address."""
    words = [sys.executable, "-m", "salfast", command, "serve", folder, "--port=0", *options]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().split()[-1]
        finally:
            server.terminate()


@contextlib.contextmanager
def visiting(browse, command, folder, *options, fragment=""):
    """Gives a server's page, and closes it first: it may still be loading from the server."""
    with serving(command, folder, *options) as (_, url), browse(url + fragment) as page:
        yield page
