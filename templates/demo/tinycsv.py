"""Reads one line of CSV."""


def parse(line):
    if not line:
        return []
    fields = [""]
    for char in line:
        if char == ",":
            fields.append("")
        else:
            fields[-1] += char
    return fields
