"""Recording a program at the OpenCL interface.

    process or block -> the layer, in C -> a journal -> records -> calls -> the builder

Nothing is imported here: a recorded script must be the first to import NumPy and pyopencl.
"""
