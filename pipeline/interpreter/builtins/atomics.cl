// C11's atomics. Waves run one at a time, so the order and the scope that they name are ignored.

#define RELAXED memory_order_relaxed, memory_scope_device
// LLVM leaves a volatile access generic, and the first GCN chips have no instruction for that.
#define PLAIN(T, space) (space atomic_##T *)p

// A function in its three forms. ORDERS is the parameters for its orders in memory.
#define FORMS(T, name, ORDERS, body, ...) \
    BUILTIN T name(__VA_ARGS__) { body; } \
    BUILTIN T name##_explicit(__VA_ARGS__, ORDERS) { body; } \
    BUILTIN T name##_explicit(__VA_ARGS__, ORDERS, memory_scope scope) { body; }
#define ONE memory_order order
#define TWO memory_order success, memory_order failure

#define UPDATE(name, T, space) \
    FORMS(T, atomic_##name, ONE, return __opencl_atomic_##name(PLAIN(T, space), value, RELAXED), \
          volatile space atomic_##T *p, T value)
#define COMPARE(strength, T, space, other_space) \
    FORMS(bool, atomic_compare_exchange_##strength, TWO, \
          return __opencl_atomic_compare_exchange_strong( \
              PLAIN(T, space), expected, value, memory_order_relaxed, RELAXED), \
          volatile space atomic_##T *p, other_space T *expected, T value)

#define ANY_ATOMIC(T, space, other_space) \
    BUILTIN void atomic_init(volatile space atomic_##T *p, T value) { \
        __opencl_atomic_init(PLAIN(T, space), value); \
    } \
    FORMS(T, atomic_load, ONE, return __opencl_atomic_load(PLAIN(T, space), RELAXED), \
          volatile space atomic_##T *p) \
    FORMS(void, atomic_store, ONE, __opencl_atomic_store(PLAIN(T, space), value, RELAXED), \
          volatile space atomic_##T *p, T value) \
    UPDATE(exchange, T, space) \
    COMPARE(strong, T, space, other_space) COMPARE(weak, T, space, other_space)
#define INTEGER_ATOMIC(T, space, other_space) \
    ANY_ATOMIC(T, space, other_space) \
    UPDATE(fetch_add, T, space) UPDATE(fetch_sub, T, space) UPDATE(fetch_and, T, space) \
    UPDATE(fetch_or, T, space) UPDATE(fetch_xor, T, space) UPDATE(fetch_min, T, space) \
    UPDATE(fetch_max, T, space)
#define ATOMICS(space, other_space) \
    INTEGER_ATOMIC(int, space, other_space) INTEGER_ATOMIC(uint, space, other_space) \
    INTEGER_ATOMIC(long, space, other_space) INTEGER_ATOMIC(ulong, space, other_space) \
    ANY_ATOMIC(float, space, other_space) ANY_ATOMIC(double, space, other_space) \
    FORMS(bool, atomic_flag_test_and_set, ONE, \
          return __opencl_atomic_exchange(PLAIN(flag, space), 1, RELAXED), \
          volatile space atomic_flag *p) \
    FORMS(void, atomic_flag_clear, ONE, __opencl_atomic_store(PLAIN(flag, space), 0, RELAXED), \
          volatile space atomic_flag *p)

ATOMICS(generic, generic)
// OpenCL C 3.0 may have no generic address space.
ATOMICS(global, private)
ATOMICS(local, private)

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order o, memory_scope s) {
    mem_fence(flags);
}
