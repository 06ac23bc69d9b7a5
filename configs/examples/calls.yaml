# A workload written call by call, with a loop and a parameter.
parameters:
  steps: 20
calls:
  - {op: write, id: upload, bytes: 64 MiB, host_memory: pinned, writes: grid}
  - flush
  - repeat: $steps
    calls:
      - op: kernel
        name: stencil
        queue: 1
        wait_for: upload
        work_items: 16777216
        flops: 1e8
        dram_bytes: 128 MiB
        reads: grid
        writes: grid
  - {op: flush, queue: 1}
  - {op: host, name: prepare, solo_ns: 5 ms}
  - {op: read, queue: 1, bytes: 64 MiB, reads: grid, blocking: true}
