"""A reader of little-endian .gcda files that shares nothing with gcdafs, to check it against."""

import struct
from dataclasses import dataclass, field

MAGIC = 0x67636461
FUNCTION, SUMMARY, PROGRAM_SUMMARY = 0x01000000, 0xA1000000, 0xA3000000
ARCS, INTERVAL, POW2, TOPN, INDIRECT, AVERAGE, IOR, TIME, CONDITIONS, PATHS = (
    0x01A10000 + (kind << 17) for kind in range(10))
VALUE_LISTS = (TOPN, INDIRECT)


@dataclass
class Function:
    line_checksum: int
    cfg_checksum: int
    # By tag. From GCC 11 on, a site of a value list is (total, {value: count}).
    counters: dict = field(default_factory=dict)


@dataclass
class Program:
    counters: int
    runs: int
    sum_all: int
    run_max: int
    sum_max: int
    histogram: list  # of (counters, smallest, sum), the coldest first


@dataclass
class Profile:
    major: int  # clang writes 4
    stamp: int
    runs: int = 0
    sum_max: int = 0
    placeholders: int = 0
    size: int = field(default=0, compare=False)
    programs: dict = field(default_factory=dict)  # up to GCC 8, by checksum
    functions: dict = field(default_factory=dict)  # by ident

    def counters(self, tag):
        """The counters of one kind, function after function."""
        return [counter for function in self.functions.values()
                for counter in function.counters.get(tag, [])]

    @property
    def arcs(self):
        return self.counters(ARCS)


def value_lists(numbers):
    sites, rest = [], iter(numbers)
    for total in rest:
        sites.append((total, dict((next(rest), next(rest)) for _ in range(next(rest)))))
    return sites


def parse(image):
    """Raises unless `image` is one whole file, from its header to its terminator."""
    magic, version, stamp = struct.unpack_from("<3I", image)
    assert magic == MAGIC
    tens, units = version >> 24, (version >> 16 & 0xFF) - ord("0")
    major = (tens - ord("A")) * 10 + units if tens >= ord("A") else tens - ord("0")
    profile = Profile(major, stamp)
    offset, unit = (16, 1) if major >= 12 else (12, 4)
    while tag := struct.unpack_from("<I", image, offset)[0]:
        size = struct.unpack_from("<i", image, offset + 4)[0] * unit
        payload = image[offset + 8:offset + 8 + size] if size >= 0 else bytes(-size)
        offset += 8 + max(size, 0)
        if tag == SUMMARY and major == 4:  # clang 10 and older
            profile.runs = struct.unpack("<9I", payload)[2]
        elif tag == SUMMARY:
            profile.runs, profile.sum_max = struct.unpack("<2I", payload)
        elif tag == PROGRAM_SUMMARY and not profile.functions and len(payload) > 12:
            checksum, *figures = struct.unpack_from("<3I3q", payload)
            program = Program(*figures, list(struct.iter_unpack("<I2q", payload[68:])))
            profile.programs[checksum] = program
            profile.runs += program.runs
            profile.sum_max += program.sum_max
        elif tag == PROGRAM_SUMMARY:
            profile.runs += struct.unpack("<3I", payload)[2] if payload else 0
        elif tag == FUNCTION and not payload:
            profile.placeholders += 1
        elif tag == FUNCTION:
            identity = payload[:8] + bytes(4) if image[4:8] == b"*204" else payload
            ident, *checksums = struct.unpack("<3I", identity)
            function = profile.functions[ident] = Function(*checksums)
        else:
            numbers = list(struct.unpack(f"<{len(payload) // 8}q", payload))
            listed = tag in VALUE_LISTS and major >= 11
            function.counters[tag] = value_lists(numbers) if listed else numbers
    profile.size = offset + (4 if major >= 9 or profile.programs else 8)
    # When a histogram shrinks, the runtime leaves the end of its old file behind.
    end = image[offset:profile.size if profile.programs else None]
    assert end == bytes(profile.size - offset), "bad terminator"
    return profile


def read(path):
    return parse(path.read_bytes())


def trimmed(images):
    """Takes {name: image}, and leaves out what follows each terminator."""
    return {name: image[:parse(image).size] for name, image in images.items()}


def without_histograms(images):
    """Takes {name: image}, and leaves out all that the order of runs can change in a coverage file."""
    kept = {name: parse(image) for name, image in images.items()}
    for profile in kept.values():
        for program in profile.programs.values():
            program.histogram = None
    return {name: kept[name] if kept[name].programs else image for name, image in images.items()}
