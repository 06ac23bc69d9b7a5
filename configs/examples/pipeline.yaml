# A workload: upload, kernel and download, in chunks over two queues.
pattern: chunked
chunks: 8
queues: 2
upload_bytes: 256 MiB
download_bytes: 256 MiB
work_items: 16777216
flops: 80 GFLOP
dram_bytes: 512 MiB
host_memory: pinned
