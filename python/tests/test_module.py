"""The module and its command, as a user calls them."""

import os
import pathlib
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

import highwater

FIXTURES = pathlib.Path(__file__).parents[2] / "fixtures"
WAVEFRONT = FIXTURES / "papers/wavefront.c"


def command(*words):
    return subprocess.run([sys.executable, "-m", "highwater", *words], capture_output=True, text=True)


class Module(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="with space ")
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def file(self, text):
        (self.folder / "k.c").write_text(text)
        return self.folder / "k.c"

    def test_a_result_is_a_dict(self):
        self.assertEqual(highwater.analyze(WAVEFRONT)["peak"]["elements"], 21)
        self.assertIs(highwater.analyze(WAVEFRONT, budget=1)["budget"]["fits"], False)

    def test_the_command_has_its_exit_status(self):
        self.assertEqual([command("analyze", WAVEFRONT, *more).returncode for more in ([], ["--budget", "1"], ["--no"])], [0, 1, 2])

    def test_threads_rewrite_at_once(self):
        source = self.file("void f(int *out, int n) { int t[N]; for (int i = 0; i < n; i++) { t[i] = i; out[i] = t[i]; } }")

        def contract(size):
            new = self.folder / f"{size}.c"
            return highwater.contract(source, define={"N": size}, param={"n": size}, output=new)["bytes_before"], new.exists()

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(contract, [5, 6, 7, 8])), [(20, True), (24, True), (28, True), (32, True)])

    def test_a_refusal_has_its_place(self):
        source = self.file("void f(int *a, int n) {\n  while (n--) *a++ = 0;\n  f(a, 1);\n}")
        with self.assertRaises(highwater.Error) as raised:
            highwater.analyze(source, function="f", param="n=3")
        error = pickle.loads(pickle.dumps(raised.exception))
        self.assertEqual((error.file, error.line), (str(source), 3))
        with self.assertRaisesRegex(ValueError, "--engine"):
            highwater.analyze(source, engine="none")

    def test_a_warning_is_pythons(self):
        with self.assertWarnsRegex(highwater.KernelWarning, "k.c:1: .*out of the bounds"):
            highwater.analyze(self.file("void f(int a[2]) { a[2] = 0; }"))

    def test_another_thread_can_interrupt_a_call(self):
        source = self.file("void f(int a[9]) { for (long i = 0; i < 400000000; i++) a[i * i % 9]++; }")
        # A job in the background starts with the signal ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        with self.assertRaises(KeyboardInterrupt):
            highwater.analyze(source, engine="enumerate")

    def test_a_notebook_gets_the_page_as_text_of_a_frame(self):
        shown = highwater.report(WAVEFRONT)._repr_html_()
        self.assertTrue(shown.startswith("<iframe") and "&lt;article&gt;" in shown and shown.count("<") == 2)

    def test_the_keywords_are_the_flags(self):
        for name in (name for name in highwater.__all__ if name.islower()):
            declared = re.findall(r"_flags\.(\w+)", getattr(highwater, name).__annotations__.get("flags", ""))
            keys = [key for kind in declared for key in getattr(highwater.flags, kind).__annotations__]
            keywords = {next(highwater.flags.words({key: True})) for key in keys}
            flags = set(re.findall(r"(?m)^ +(?:-\w, )?(--?[\w-]+)", command(name, "-h").stdout))
            self.assertEqual(keywords, flags - {"--format", "--verbose", "--help"}, name)
