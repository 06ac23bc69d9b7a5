// OpenCL C 2.0's ids, and its functions across a sub-group (a wave) or a work-group.

// The interpreter puts it in a spare field of the dispatch packet. LLVM's own would always be 64.
static BUILTIN uint wave_size(void) {
    return ((constant ushort *)__builtin_amdgcn_dispatch_ptr())[5];
}

ulong lanes_where(bool) __asm("llvm.amdgcn.ballot.i64");

BUILTIN size_t get_enqueued_local_size(uint axis) { return get_local_size(axis); }

BUILTIN size_t get_local_linear_id(void) {
    uint row = get_local_id(2) * get_local_size(1) + get_local_id(1);
    return row * (uint)get_local_size(0) + (uint)get_local_id(0);
}

BUILTIN size_t get_global_linear_id(void) {
    size_t row = (get_global_id(2) - get_global_offset(2)) * get_global_size(1);
    row += get_global_id(1) - get_global_offset(1);
    return row * get_global_size(0) + get_global_id(0) - get_global_offset(0);
}

static BUILTIN uint group_items(void) {
    uint left = get_global_size(0) - get_group_id(0) * get_local_size(0);
    return min(left, (uint)get_local_size(0)) * (uint)get_local_size(1) * (uint)get_local_size(2);
}

static BUILTIN uint whole_waves(uint items) { return wave_size() == 64 ? items / 64 : items / 32; }

BUILTIN uint get_max_sub_group_size(void) { return wave_size(); }
BUILTIN uint get_num_sub_groups(void) { return whole_waves(group_items() + wave_size() - 1); }
BUILTIN uint get_enqueued_num_sub_groups(void) { return get_num_sub_groups(); }
BUILTIN uint get_sub_group_id(void) { return whole_waves(get_local_linear_id()); }
BUILTIN uint get_sub_group_local_id(void) { return get_local_linear_id() & (wave_size() - 1); }
BUILTIN uint get_sub_group_size(void) {
    return min(wave_size(), group_items() - get_sub_group_id() * wave_size());
}

BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }
BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) { barrier(flags); }
BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) { mem_fence(flags); }
BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) { mem_fence(flags); }

// From totals.ll.
local ulong *__wave_totals(void);

// Moves a value of one or two words between lanes, with one of GCN's instructions.
#define ACROSS(T, value, instruction, how) ({ \
    union { T whole; int words[2]; } moved = { .words = {0, 0} }; \
    moved.whole = value; \
    moved.words[0] = instruction(moved.words[0], how); \
    if (sizeof(T) == 8) moved.words[1] = instruction(moved.words[1], how); \
    moved.whole; })

// One step of a scan: each lane swaps totals with the lane `distance` away.
#define STEP(T, COMBINE, distance) { \
    T other = ACROSS(T, total, __builtin_amdgcn_ds_swizzle, 0x1F | distance << 10); \
    before = lane & distance ? COMBINE(other, before) : before; \
    total = COMBINE(other, total); }

#define SCANS(T, name, COMBINE, identity) \
    BUILTIN T sub_group_scan_exclusive_##name(T value) { \
        uint lane = get_sub_group_local_id(); \
        T total = value, before = identity; \
        STEP(T, COMBINE, 1) STEP(T, COMBINE, 2) STEP(T, COMBINE, 4) STEP(T, COMBINE, 8) \
        STEP(T, COMBINE, 16) \
        T lower_half = sub_group_broadcast(total, 0); \
        return lane & 32 ? COMBINE(lower_half, before) : before; \
    } \
    BUILTIN T sub_group_scan_inclusive_##name(T value) { \
        return COMBINE(sub_group_scan_exclusive_##name(value), value); \
    } \
    BUILTIN T sub_group_reduce_##name(T value) { \
        uint last = 63 - clz(lanes_where(true)); \
        return sub_group_broadcast(sub_group_scan_inclusive_##name(value), last); \
    } \
    static BUILTIN T first_waves_##name(T value, uint count) { \
        *(local T *)(__wave_totals() + get_sub_group_id()) = sub_group_reduce_##name(value); \
        barrier(CLK_LOCAL_MEM_FENCE); \
        T total = identity; \
        for (uint i = 0; i < count; i++) \
            total = COMBINE(total, *(local T *)(__wave_totals() + i)); \
        barrier(CLK_LOCAL_MEM_FENCE); \
        return total; \
    } \
    BUILTIN T work_group_reduce_##name(T value) { \
        return first_waves_##name(value, get_num_sub_groups()); \
    } \
    BUILTIN T work_group_scan_exclusive_##name(T value) { \
        T before = first_waves_##name(value, get_sub_group_id()); \
        return COMBINE(before, sub_group_scan_exclusive_##name(value)); \
    } \
    BUILTIN T work_group_scan_inclusive_##name(T value) { \
        return COMBINE(work_group_scan_exclusive_##name(value), value); \
    }

#define SUM(a, b) ((a) + (b))
#define COLLECTIVES(T, least, most) \
    BUILTIN T sub_group_broadcast(T value, uint lane) { \
        return ACROSS(T, value, __builtin_amdgcn_readlane, lane); \
    } \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y, size_t z) { \
        if (x == get_local_id(0) && y == get_local_id(1) && z == get_local_id(2)) \
            *(local T *)__wave_totals() = value; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        value = *(local T *)__wave_totals(); \
        barrier(CLK_LOCAL_MEM_FENCE); \
        return value; \
    } \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y) { \
        return work_group_broadcast(value, x, y, 0); \
    } \
    BUILTIN T work_group_broadcast(T value, size_t x) { \
        return work_group_broadcast(value, x, 0, 0); \
    } \
    SCANS(T, add, SUM, 0) SCANS(T, min, min, most) SCANS(T, max, max, least)

COLLECTIVES(int, INT_MIN, INT_MAX)
COLLECTIVES(uint, 0, UINT_MAX)
COLLECTIVES(long, LONG_MIN, LONG_MAX)
COLLECTIVES(ulong, 0, ULONG_MAX)
COLLECTIVES(float, -INFINITY, INFINITY)
COLLECTIVES(double, -INFINITY, INFINITY)

BUILTIN int sub_group_any(int holds) { return lanes_where(holds) != 0; }
BUILTIN int sub_group_all(int holds) { return !sub_group_any(!holds); }
BUILTIN int work_group_any(int holds) { return work_group_reduce_max(holds != 0 ? 1 : 0); }
BUILTIN int work_group_all(int holds) { return !work_group_any(!holds); }

#define TRAILING_ZEROS(N, T) \
    BUILTIN T##N ctz(T##N x) { return popcount((T##N)(~x & (x - (T)1))); }

WIDTHS(TRAILING_ZEROS, int) WIDTHS(TRAILING_ZEROS, uint)
WIDTHS(TRAILING_ZEROS, long) WIDTHS(TRAILING_ZEROS, ulong)
