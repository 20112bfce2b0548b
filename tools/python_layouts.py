#!/usr/bin/env python3
"""Prints the rows of inject/tracer/stacks/python_layouts.inc, from the headers of the interpreters that it is given.

    tools/python_layouts.py PYTHON... > inject/tracer/stacks/python_layouts.inc

Give it a release build of each version, and a free-threaded one where there is one.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = r"""
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#define SHOW(name, number) printf(" ." #name " = %d,", (int)(number))
#define OFFSET(name, type, member) SHOW(name, offsetof(type, member))

int main(void) {
  SHOW(minor, PY_MINOR_VERSION), SHOW(head, sizeof(PyObject));
  OFFSET(file, PyCodeObject, co_filename), OFFSET(first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
  OFFSET(line_table, PyCodeObject, co_lnotab);
#else
  OFFSET(line_table, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
  OFFSET(name, PyCodeObject, co_name), OFFSET(frame, PyThreadState, frame);
  OFFSET(code, PyFrameObject, f_code), OFFSET(previous, PyFrameObject, f_back);
  OFFSET(position, PyFrameObject, f_lasti);
#else
  OFFSET(name, PyCodeObject, co_qualname), OFFSET(bytecode, PyCodeObject, co_code_adaptive);
#if PY_MINOR_VERSION <= 12
  OFFSET(frame, PyThreadState, cframe), OFFSET(frame_within, _PyCFrame, current_frame);
  OFFSET(code, _PyInterpreterFrame, f_code), OFFSET(previous, _PyInterpreterFrame, previous);
  OFFSET(position, _PyInterpreterFrame, prev_instr);
#else
  OFFSET(frame, PyThreadState, current_frame), OFFSET(code, _PyInterpreterFrame, f_executable);
  OFFSET(previous, _PyInterpreterFrame, previous), OFFSET(position, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 14
  OFFSET(owner, _PyInterpreterFrame, owner), SHOW(first_marker, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
  OFFSET(owner, _PyInterpreterFrame, owner), SHOW(first_marker, FRAME_OWNED_BY_CSTACK);
#endif
#if defined(Py_GIL_DISABLED) && PY_MINOR_VERSION >= 14
  OFFSET(copy_number, _PyInterpreterFrame, tlbc_index), OFFSET(copies, PyCodeObject, co_tlbc);
#endif
#endif
}
"""


def row_of(python: str) -> str:
    ask = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = subprocess.run([python, "-c", ask], check=True, capture_output=True, text=True).stdout.strip()
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "layout")
        subprocess.run(["cc", "-I", headers, "-x", "c", "-", "-o", program], input=PROGRAM, check=True, text=True)
        fields = subprocess.run([program], check=True, capture_output=True, text=True).stdout
    return f"Layout{{{fields.strip(' ,')}}},"


if __name__ == "__main__":
    print("// Made by tools/python_layouts.py from CPython's headers.", *map(row_of, sys.argv[1:]), sep="\n")
