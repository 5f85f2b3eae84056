"""Programs of very many objects. Compiling each would take too long, so they are patched copies of one."""

from support import COVERAGE, GCC, run
from workloads import object_source

PER_DIRECTORY = 100
NUMBER, GROUP = "NNNNNN", "GGGG"  # each gives way to as many digits
MODEL = f"group{GROUP}/object{NUMBER}"
SUFFIXES = (".c", ".o", ".gcno")


def compile_model(directory):
    """Returns the bytes of the model's files by suffix, and leaves none behind."""
    source = directory / f"{MODEL}.c"
    source.parent.mkdir()
    source.write_text(object_source(NUMBER, 6, 4))
    run(GCC.cc, *COVERAGE, "-c", f"{MODEL}.c", "-o", f"{MODEL}.o", cwd=directory)
    images = {suffix: source.with_suffix(suffix).read_bytes() for suffix in SUFFIXES}
    run("rm", "-r", source.parent)
    return images


def patched(image, number):
    return (image.replace(NUMBER.encode(), b"%06d" % number)
            .replace(GROUP.encode(), b"%04d" % (number // PER_DIRECTORY)))


def build(directory, objects):
    """Makes `directory` the build tree of `program`, with sources, notes and that many objects."""
    directory.mkdir(parents=True)
    images = compile_model(directory)
    stems = [patched(MODEL.encode(), number).decode() for number in range(objects - 1)]
    for number, stem in enumerate(stems):
        (directory / stem).parent.mkdir(exist_ok=True)
        for suffix, image in images.items():
            (directory / (stem + suffix)).write_bytes(patched(image, number))
    entries = [f"entry{number:06}" for number in range(len(stems))]
    (directory / "main.c").write_text(
        "".join(f"int {entry}(int);\n" for entry in entries)
        + f"int (*const entries[])(int) = {{{''.join(entry + ', ' for entry in entries)}0}};\n"
        + "int main(int argc, char **argv) { for (int i = 0; entries[i]; i++) entries[i](argc); }\n")
    (directory / "objects").write_text("".join(f"{stem}.o\n" for stem in ("main", *stems)))
    run(GCC.cc, *COVERAGE, "-c", "main.c", cwd=directory)
    # The default linker takes minutes for this many constructors.
    run(GCC.cc, *COVERAGE, "-fuse-ld=gold", "-Wl,@objects", "-o", "program", cwd=directory)
