import typer

from salfast.cli import options, output


def doctor(as_json: options.Json = False) -> None:
    """Show what this machine offers, and check each back end."""
    from salfast.health import examine

    found = examine()
    if as_json:
        output.print_json(found)
    else:
        missing = [name for name, present in found["decoders"].items() if not present]
        decoders = ", ".join(name for name in found["decoders"] if name not in missing)
        lines = {
            "versions": ", ".join(f"{name} {v}" for name, v in found["versions"].items()),
            "instruction set": f"{found['isa']} (available: {', '.join(found['available_isas'])})",
            "threads": found["threads"],
            "decoders": decoders + (f" (missing: {', '.join(missing)})" if missing else ""),
            "GPU": found["gpu"],
            "TensorRT": found["tensorrt"] or "not installed (nets on a GPU need salfast[tensorrt])",
        } | {f"check {name}": problem or "ok" for name, problem in found["problems"].items()}
        for label, text in lines.items():
            print(f"{label:<16} {text}")
    raise typer.Exit(0 if found["healthy"] else 1)
