// Made by tools/python_layouts.py from CPython's headers.
Layout{.minor = 9, .head = 16, .file = 104, .first_line = 40, .line_table = 120, .name = 112, .frame = 24, .code = 32, .previous = 24, .position = 104},
Layout{.minor = 10, .head = 16, .file = 104, .first_line = 40, .line_table = 120, .name = 112, .frame = 24, .code = 32, .previous = 24, .position = 96},
Layout{.minor = 11, .head = 16, .file = 112, .first_line = 72, .line_table = 136, .name = 128, .bytecode = 184, .frame = 56, .frame_within = 8, .code = 32, .previous = 48, .position = 56},
Layout{.minor = 12, .head = 16, .file = 112, .first_line = 68, .line_table = 136, .name = 128, .bytecode = 192, .frame = 56, .frame_within = 0, .code = 0, .previous = 8, .position = 56, .owner = 70, .first_marker = 3},
Layout{.minor = 13, .head = 16, .file = 112, .first_line = 68, .line_table = 136, .name = 128, .bytecode = 200, .frame = 72, .code = 0, .previous = 8, .position = 56, .owner = 70, .first_marker = 3},
Layout{.minor = 14, .head = 16, .file = 112, .first_line = 68, .line_table = 136, .name = 128, .bytecode = 208, .frame = 72, .code = 0, .previous = 8, .position = 56, .owner = 74, .first_marker = 3},
Layout{.minor = 15, .head = 16, .file = 112, .first_line = 68, .line_table = 136, .name = 128, .bytecode = 208, .frame = 72, .code = 0, .previous = 8, .position = 56, .owner = 74, .first_marker = 3},
Layout{.minor = 14, .head = 32, .file = 128, .first_line = 84, .line_table = 152, .name = 144, .bytecode = 232, .frame = 72, .code = 0, .previous = 8, .position = 56, .owner = 78, .first_marker = 3, .copy_number = 72, .copies = 224},
