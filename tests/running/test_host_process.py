"""What programs do to a library that lives in their process. Each must end as it would have."""

import pytest
from machine import Machine, launches, warned
from test_stacks import CPP, build, profile

DECLARATIONS = """
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <dlfcn.h>
#include <sys/time.h>
#include <unistd.h>
extern "C" {
void fake_start(), fake_launch(const char*, int, int, int), fake_synchronize(), fake_push(const char*), fake_pop();
int fake_is_attached(), cuptiSubscribe(void**, void*, void*);
void __register_frame(void*);
}
void step() { fake_launch("relax", 1024, 256, 200000), fake_synchronize(); }
"""


@pytest.fixture
def machine(hotwarp):
    return Machine(hotwarp).use_real_time()


def run(machine, source, *flags):
    return profile(machine, build(machine, "g++", "solver.cpp", DECLARATIONS + source, "-O2", "-g", *flags))


def test_a_program_that_throws_beside_a_jit_is_sampled_and_ends(machine):
    """Once a JIT has registered frames, libgcc's unwinder takes a lock."""
    analysis = run(
        machine,
        """
        [[gnu::noinline]] void parse() {
          for (int i = 0; i < 2000; ++i) try { throw std::runtime_error("skip"); } catch (const std::exception&) {}
        }
        int main() {
          static unsigned char frames[60] = {20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0, 0x0c, 7, 8,
                                             0x90, 1, 0, 0, 28, 0, 0, 0, 28, 0, 0, 0, 0, 16, 0, 0, 0, 0, 0, 0, 16};
          __register_frame(frames);
          fake_start();
          for (int i = 0; i < 100; ++i) step(), parse();
        }
        """,
    )
    assert launches(analysis) == {"relax": 100} and analysis["findings"][0]["source"]["function"] == "parse"


@pytest.mark.parametrize(
    "flags", [["-O0"], ["-O2", "-fno-omit-frame-pointer"], ["-O3", "-static-libgcc"]], ids=" ".join
)
def test_samples_are_unwound_through_libraries_and_realigned_frames(machine, flags):
    source = CPP.replace(
        "for (volatile long i = 0; i < 20000000; i = i + 1) {}",
        "volatile int n = 40; alignas(64) char text[64]; char* more = (char*)__builtin_alloca(n);"
        'for (int i = 0; i < 100000; ++i) __builtin_snprintf(i % 2 ? text : more, n, "%f", i * 0.1);',
    )
    analysis = profile(machine, build(machine, "g++", "solver.cpp", source, "-g", *flags))
    assert analysis["findings"][0]["source"]["function"].endswith("assemble")
    assert max(analysis["lines"], key=lambda row: row["host_ns"])["line"] == 8


def test_a_program_that_takes_the_signal_later_gets_none_of_ours(machine):
    source = """
        volatile int signals = 0;
        void work() { for (int i = 0; i < 20; ++i) { step(); for (volatile int j = 0; j < 3000000; j = j + 1) {} } }
        int main() {
          fake_start(), work();
          std::signal(SIGURG, [](int) { signals = signals + 1; });
          work();
          return signals > 2;  // One may have been on its way, and another about to be.
        }
    """
    assert launches(run(machine, source)) == {"relax": 40}


def test_a_signal_handler_may_exit_while_the_tracer_is_recording(machine):
    """The range's name lies in a page that cannot be read, so the handler runs under the tracer's lock."""
    source = """
        int main() {
          fake_start(), step();
          for (int i = 0; i < 40; ++i) usleep(25000);
          std::signal(SIGSEGV, [](int) { fake_pop(), std::puts("saved"), std::exit(0); });
          fake_push(reinterpret_cast<const char*>(8));
          return 1;
        }
    """
    program = build(machine, "g++", "solver.cpp", DECLARATIONS + source)
    done = machine.hotwarp("profile", "--timeline-only", "--timeout", 60, "--", program, env=machine.env, status=None)
    assert "saved" in done.stderr and "ran out of time" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("subscribe", "flags"),
    [
        ("cuptiSubscribe", ["-Wl,-z,now"]),
        ("cuptiSubscribe", ["-Wl,-z,lazy"]),
        ('reinterpret_cast<int (*)(void**, void*, void*)>(dlsym(RTLD_DEFAULT, "cuptiSubscribe"))', []),
    ],
    ids=["linked", "lazily", "dlsym"],
)
def test_the_programs_own_profiler_gets_cupti(machine, subscribe, flags):
    source = f"""
        int main() {{
          fake_start();
          for (int i = 0; i < 5; ++i) step();
          void* handle = nullptr;
          if ({subscribe}(&handle, &handle, nullptr) != 0 || fake_is_attached()) return 1;
          step();
        }}
    """
    analysis = run(machine, source, *flags)
    assert launches(analysis) == {"relax": 5} and warned(analysis, "hotwarp stepped aside")
