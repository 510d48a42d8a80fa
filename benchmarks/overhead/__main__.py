"""What runnerup costs an application. From the root: python -m benchmarks.overhead [PART...]"""

import logging
import os
import platform
import sys

for name in [name for name in os.environ if name.startswith(("RUNNERUP_", "LANGSMITH_", "OTEL_"))]:
    del os.environ[name]


def main():
    from benchmarks.overhead import cpu, default_setup, load, waiting

    # The peer overfills a span at 100 messages, and the SDK would say so for each one.
    logging.getLogger("opentelemetry.attributes").setLevel(logging.ERROR)
    parts = {
        "cpu": cpu.beside_the_peer,
        "pass": cpu.passing_through,
        "aws": cpu.other_aws_calls,
        "default": default_setup.embedded_model,
        "waiting": waiting.agreeing_call,
        "imports": load.imports,
        "concurrency": load.concurrency,
        "memory": load.memory,
    }
    chosen = sys.argv[1:] or list(parts)
    if not set(chosen) <= set(parts):
        sys.exit(f"{__doc__}\nThe parts are {', '.join(parts)}.")
    machine = f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"Python {platform.python_version()}, {machine}")
    for part in chosen:
        for measure, figure in parts[part]():
            print(f"{measure}: {figure}", flush=True)


if __name__ == "__main__":
    main()
