// Kernels that were written and measured after the kernel model was fixed, to test it blind.
// The work of each depends only on what the host uploaded.

// Simulation

// D2Q9 with periodic edges: pull from the neighbours, then bounce back or collide.
kernel void lattice_boltzmann(global const float *in, global const uchar *solid, global float *out,
                              float omega) {
    const int dx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, dy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    const int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
    int x = get_global_id(0), y = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1), cells = width * height;
    float f[9], density = 0, u = 0, v = 0;
#pragma unroll
    for (int i = 0; i < 9; i++) {
        int column = (x - dx[i] + width) % width, row = (y - dy[i] + height) % height;
        f[i] = in[i * cells + row * width + column];
        density += f[i];
        u += dx[i] * f[i];
        v += dy[i] * f[i];
    }
    int cell = y * width + x;
    if (solid[cell]) {
#pragma unroll
        for (int i = 0; i < 9; i++) out[i * cells + cell] = f[opposite[i]];
        return;
    }
    u /= density;
    v /= density;
#pragma unroll
    for (int i = 0; i < 9; i++) {
        float weight = i == 0 ? 4.0f / 9 : i < 5 ? 1.0f / 9 : 1.0f / 36;
        float along = 3 * (dx[i] * u + dy[i] * v);
        float rest = weight * density * (1 + along + 0.5f * along * along - 1.5f * (u * u + v * v));
        out[i * cells + cell] = f[i] + omega * (rest - f[i]);
    }
}

kernel void lennard_jones(global const float4 *position, global const int *neighbours,
                          global float4 *force, int count, float cutoff_squared) {
    int atom = get_global_id(0), atoms = get_global_size(0);
    float3 here = position[atom].xyz, sum = 0;
    for (int k = 0; k < count; k++) {
        float3 apart = here - position[neighbours[k * atoms + atom]].xyz;
        float squared = dot(apart, apart);
        if (squared < cutoff_squared) {
            float r2 = 1 / squared, r6 = r2 * r2 * r2;
            sum += apart * (r2 * r6 * (48 * r6 - 24));
        }
    }
    force[atom] = (float4)(sum, 0);
}

// Thomas's algorithm for implicit diffusion. Each item solves one of many interleaved systems.
kernel void tridiagonal(global const double *right, global double *upper, global double *x, int n,
                        double rate) {
    int system = get_global_id(0), systems = get_global_size(0);
    double c = 0, d = 0;
    for (int i = 0; i < n; i++) {
        double pivot = 1 / (1 + 2 * rate + rate * c);
        c = -rate * pivot;
        d = (right[i * systems + system] + rate * d) * pivot;
        upper[i * systems + system] = c;
        x[i * systems + system] = d;
    }
    for (int i = n - 2; i >= 0; i--) {
        d = x[i * systems + system] - upper[i * systems + system] * d;
        x[i * systems + system] = d;
    }
}

kernel void life(global const uchar *in, global uchar *out) {
    int x = get_global_id(0), y = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1), around = 0;
    for (int j = -1; j <= 1; j++)
        for (int i = -1; i <= 1; i++)
            if ((i || j) && x + i >= 0 && x + i < width && y + j >= 0 && y + j < height)
                around += in[(y + j) * width + x + i];
    out[y * width + x] = around == 3 || (around == 2 && in[y * width + x]);
}

// Pictures

int nearest_sphere(global const float4 *spheres, int count, float3 from, float3 ray, float *reach) {
    int nearest = -1;
    for (int i = 0; i < count; i++) {
        float3 centre = spheres[i].xyz - from;
        float along = dot(centre, ray);
        float inside = along * along - dot(centre, centre) + spheres[i].w * spheres[i].w;
        if (inside > 0) {
            float t = along - sqrt(inside);
            if (t > 1e-3f && t < *reach) {
                *reach = t;
                nearest = i;
            }
        }
    }
    return nearest;
}

kernel void trace_spheres(global const float4 *spheres, global float *picture, int count) {
    int x = get_global_id(0), y = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1);
    float3 from = 0, ray = normalize((float3)(x - width / 2, y - height / 2, width));
    float light = 0, share = 1;
    for (int bounce = 0; bounce < 3; bounce++) {
        float reach = 1e9f;
        int hit = nearest_sphere(spheres, count, from, ray, &reach);
        if (hit < 0) break;
        from += reach * ray;
        float3 normal = normalize(from - spheres[hit].xyz);
        light += share * fmax(dot(normal, (float3)(0.6f, 0.64f, -0.48f)), 0.0f);
        ray -= 2 * dot(ray, normal) * normal;
        share *= 0.5f;
    }
    picture[y * width + x] = pow(light, 1 / 2.2f);
}

// Parallel-beam tomography. A direction holds the cosine and sine of a view's angle.
kernel void back_project(global const float *views, constant float2 *directions, global float *out,
                         int count, int bins) {
    int x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
    float2 place = (float2)(x - n / 2, y - n / 2);
    float sum = 0;
    for (int view = 0; view < count; view++) {
        float at = dot(place, directions[view]) + bins / 2;
        int bin = (int)at;
        sum += mix(views[view * bins + bin], views[view * bins + bin + 1], at - bin);
    }
    out[y * n + x] = sum * M_PI_F / count;
}

// A group transforms and quantises one block of 8 x 8, as in JPEG.
kernel void dct_blocks(global const uchar *in, global const float *basis, global short *out) {
    local float block[8][8], rows[8][8];
    int u = get_local_id(0), v = get_local_id(1);
    int at = get_global_id(1) * get_global_size(0) + get_global_id(0);
    block[v][u] = in[at] - 128;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int k = 0; k < 8; k++) sum += basis[u * 8 + k] * block[v][k];
    rows[v][u] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    for (int k = 0; k < 8; k++) sum += basis[v * 8 + k] * rows[k][u];
    out[at] = convert_short_sat_rte(sum / (8 + 4 * (u + v)));
}

// An item converts the 2 x 2 pixels that share their chroma.
kernel void nv12_to_rgba(global const uchar *frame, global uchar4 *out) {
    int x = 2 * get_global_id(0), y = 2 * get_global_id(1);
    int width = 2 * get_global_size(0), height = 2 * get_global_size(1);
    global const uchar *chroma = frame + (height + y / 2) * width + x;
    float u = chroma[0] - 128, v = chroma[1] - 128;
    float4 tint = (float4)(1.596f * v, -0.392f * u - 0.813f * v, 2.017f * u, 512);
    for (int j = 0; j < 2; j++)
        for (int i = 0; i < 2; i++) {
            int at = (y + j) * width + x + i;
            out[at] = convert_uchar4_sat(1.164f * (frame[at] - 16) + tint);
        }
}

kernel void resize(global const uchar4 *in, global uchar4 *out, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    float u = fmax((x + 0.5f) * width / get_global_size(0) - 0.5f, 0.0f);
    float v = fmax((y + 0.5f) * height / get_global_size(1) - 0.5f, 0.0f);
    int left = u, top = v, right = min(left + 1, width - 1), bottom = min(top + 1, height - 1);
    global const uchar4 *above = in + top * width, *below = in + bottom * width;
    float4 upper = mix(convert_float4(above[left]), convert_float4(above[right]), u - left);
    float4 lower = mix(convert_float4(below[left]), convert_float4(below[right]), u - left);
    out[y * get_global_size(0) + x] = convert_uchar4_sat_rte(mix(upper, lower, v - top));
}

// Signals and networks

kernel void fir(global const float2 *samples, global const float *taps, global float2 *out,
                int count, int decimation) {
    int i = get_global_id(0);
    float2 sum = 0;
    for (int k = 0; k < count; k++) sum += taps[k] * samples[i * decimation + k];
    out[i] = sum;
}

// A group normalises one row.
kernel void layer_norm(global const float *in, global const float2 *gain_and_bias,
                       global float *out, local float2 *sums, int width) {
    int item = get_local_id(0), size = get_local_size(0), start = get_group_id(0) * width;
    float2 sum = 0;
    for (int i = item; i < width; i += size) {
        float value = in[start + i];
        sum += (float2)(value, value * value);
    }
    sums[item] = sum;
    for (int step = size / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < step) sums[item] += sums[item + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float mean = sums[0].x / width, scale = rsqrt(sums[0].y / width - mean * mean + 1e-5f);
    for (int i = item; i < width; i += size)
        out[start + i] = (in[start + i] - mean) * scale * gain_and_bias[i].x + gain_and_bias[i].y;
}

// Windows of 3 x 3 with a stride of 2, over planes of side x side.
kernel void max_pool(global const float *in, global float *out, int side) {
    int i = get_global_id(0), pooled = side / 2;
    int x = i % pooled, y = i / pooled % pooled, plane = i / pooled / pooled;
    float most = -INFINITY;
    for (int row = max(2 * y - 1, 0); row < min(2 * y + 2, side); row++)
        for (int column = max(2 * x - 1, 0); column < min(2 * x + 2, side); column++)
            most = fmax(most, in[(plane * side + row) * side + column]);
    out[i] = most;
}

// Bytes and records

#define RIGHT(x, n) rotate(x, 32u - n)

// SHA-256's compression of each item's own message, with the constants that the host gives.
kernel void sha256(global const uint *messages, constant uint *constants, global uint8 *digests,
                   int blocks) {
    global const uint *message = messages + get_global_id(0) * blocks * 16;
    uint8 state = vload8(8, constants);
    for (int block = 0; block < blocks; block++) {
        uint w[16];
        for (int i = 0; i < 16; i++) w[i] = message[block * 16 + i];
        uint8 s = state;
#pragma unroll
        for (int i = 0; i < 64; i++) {
            if (i >= 16) {
                uint p = w[(i + 1) & 15], q = w[(i + 14) & 15];
                w[i & 15] += (RIGHT(p, 7) ^ RIGHT(p, 18) ^ p >> 3) + w[(i + 9) & 15] +
                             (RIGHT(q, 17) ^ RIGHT(q, 19) ^ q >> 10);
            }
            uint first = s.s7 + (RIGHT(s.s4, 6) ^ RIGHT(s.s4, 11) ^ RIGHT(s.s4, 25)) +
                         bitselect(s.s6, s.s5, s.s4) + constants[i] + w[i & 15];
            uint second = (RIGHT(s.s0, 2) ^ RIGHT(s.s0, 13) ^ RIGHT(s.s0, 22)) +
                          bitselect(s.s0, s.s1, s.s0 ^ s.s2);
            s = (uint8)(first + second, s.s012, s.s3 + first, s.s456);
        }
        state += s;
    }
    digests[get_global_id(0)] = state;
}

#define COLUMN(a, b, c, d)                                                                    \
    (table[a >> 24] ^ RIGHT(table[b >> 16 & 255], 8) ^ RIGHT(table[c >> 8 & 255], 16) ^ \
     RIGHT(table[d & 255], 24))

// AES's middle rounds, from one table in local memory.
kernel void aes_rounds(global const uint4 *in, global const uint *lookup, constant uint4 *keys,
                       global uint4 *out, int rounds) {
    local uint table[256];
    for (int i = get_local_id(0); i < 256; i += get_local_size(0)) table[i] = lookup[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint4 s = in[get_global_id(0)] ^ keys[0];
    for (int i = 1; i <= rounds; i++)
        s = keys[i] ^ (uint4)(COLUMN(s.x, s.y, s.z, s.w), COLUMN(s.y, s.z, s.w, s.x),
                              COLUMN(s.z, s.w, s.x, s.y), COLUMN(s.w, s.x, s.y, s.z));
    out[get_global_id(0)] = s;
}

// The distance of each word of a dictionary from a query of at most 63 letters.
kernel void edit_distance(global const uchar *letters, global const int *starts,
                          global const uchar *query, global int *distances, int length) {
    int word = get_global_id(0), row[64];
    for (int j = 0; j <= length; j++) row[j] = j;
    for (int i = starts[word]; i < starts[word + 1]; i++) {
        uchar letter = letters[i];
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int above = row[j];
            row[j] = min(min(above, row[j - 1]) + 1, diagonal + (letter != query[j - 1]));
            diagonal = above;
        }
    }
    distances[word] = row[length];
}

// Each group packs the rows that pass a filter at the start of its own part of the output.
kernel void compact(global const float *values, global int *rows, global int *counts, float limit,
                    int per_item) {
    local int kept;
    int item = get_local_id(0), size = get_local_size(0), start = get_group_id(0) * size * per_item;
    if (item == 0) kept = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int row = start + item; row < start + size * per_item; row += size)
        if (values[row] < limit) rows[start + atomic_inc(&kept)] = row;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) counts[get_group_id(0)] = kept;
}
