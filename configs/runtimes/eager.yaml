format: 1
extends: catalyst
summary: starts commands at once and keeps strict order, with catalyst's overheads
lazy: {value: false, origin: "defined: this runtime's rule"}
overlap_kernels: {value: false, origin: "defined: this runtime's rule"}
overlap_copies: {value: false, origin: "defined: this runtime's rule"}
engine_hazards_on_host: {value: false, origin: "defined: this runtime's rule"}
honours_out_of_order: {value: true, origin: "defined: this runtime's rule"}
events_by_batch: {value: false, origin: "defined: this runtime's rule"}
kernel_events_in_order: {value: false, origin: "defined: this runtime's rule"}
cross_queue_on_host: {value: false, origin: "defined: this runtime's rule"}
max_queues: {value: 0, origin: "defined: this runtime's rule"}
transfers_hold_worker: {value: false, origin: "defined: this runtime's rule"}
