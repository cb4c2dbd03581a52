// Builds a pyramid: `pyramid_pack` with one work-group for each tile, then `pyramid_top` with one.
//
//   FAN         work-items in a group, and nodes in a tile: a power of two up to 256
//   PLANES      bits kept for each cell
//   MAX_COUNT   the largest count; undefined where cells are flags
//   CELL        the type of a buffer's cells, and BYTES, which is 1 if they are bytes; or
//   READ_IMAGE  the built-in that reads an image of DIMENSIONS dimensions, and its CHANNEL
//   ON_CPU      1 on a CPU, else 0
//   PTX         1 if the compiler takes NVIDIA's inline assembly
#include "oclkit/pyramid.h"

#ifndef __ENDIAN_LITTLE__
#error "histogram pyramids need a little-endian device"
#endif

#define GROUP_KERNEL __kernel __attribute__((reqd_work_group_size(FAN, 1, 1))) void
// Each kernel gets the header by value too, as `shape`, so that its first loads wait for nothing.
#define LEVEL(at) PYRAMID_LEVEL(pyramid, shape.at)
#define ROW (FAN < 16 ? FAN : 16)
#define SCAN_ROOM (FAN + FAN / ROW)

#ifndef READ_IMAGE
#define CELLS __global const CELL *
#define READ(cell, at) cells[cell]
#elif DIMENSIONS == 2
#define CELLS __read_only image2d_t
#define READ(cell, at) READ_IMAGE(cells, convert_int2(at.xy)).CHANNEL
#else
#define CELLS __read_only image3d_t
#define READ(cell, at) READ_IMAGE(cells, (int4)(convert_int3(at), 0)).CHANNEL
#endif

// Replaces each value by the sum of those before it. Sums stick at UINT_MAX.
static inline uint scan_row(__local uint *values, uint count) {
    uint sum = 0;
    for (uint i = 0; i < count; i++) {
        uint value = values[i];
        values[i] = sum;
        sum = add_sat(sum, value);
    }
    return sum;
}

// The same for four values in registers, carrying on from `*sum`.
static inline uint4 scan_four(uint4 values, uint *sum) {
    uint a = *sum, b = add_sat(a, values.x), c = add_sat(b, values.y), d = add_sat(c, values.z);
    *sum = add_sat(d, values.w);
    return (uint4)(a, b, c, d);
}

// The sum of `value` over the work-items before this one.
static inline uint scan_group(uint value, __local uint *room) {
    uint me = get_local_id(0);
    __local uint *rows = room + FAN;
    room[me] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < FAN / ROW)
        rows[me] = scan_row(room + me * ROW, ROW);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me == 0)
        scan_row(rows, FAN / ROW);
    barrier(CLK_LOCAL_MEM_FENCE);
    return add_sat(room[me], rows[me / ROW]);
}

// A work-item packs a piece of 16 cells at a time, so that neighbours read adjacent memory.
// This stores one plane of a piece and returns the outputs that it stands for.
static inline uint store_piece(__global ushort *bits, uint piece, uint plane, uint value) {
    bits[((size_t)(piece / 8) * PLANES + plane) * 8 + piece % 8] = value;
    return popcount(value) << plane;
}

// Packs a piece of any input, one cell at a time. rusticl 25.0 crashes as it compiles a call that
// passes an image, so this one must be inlined.
__attribute__((always_inline))
static inline uint pack_cells(CELLS cells, __global Pyramid *pyramid, __global ushort *bits,
                              uint piece, uint count) {
    uint planes[PLANES] = {0};
    uint width = pyramid->width, height = pyramid->height;
    uint3 at = pyramid_coordinates(pyramid, 16 * piece);
    for (uint i = 0; i < 16; i++) {
        uint cell = 16 * piece + i, value = 0;
#ifdef MAX_COUNT
        if (cell < count)
            value = READ(cell, at);
        if (value > MAX_COUNT)
            atomic_min(&pyramid->new_stray, cell);
#else
        if (cell < count)
            value = READ(cell, at) != 0;
#endif
        for (uint plane = 0; plane < PLANES; plane++)
            planes[plane] |= (value >> plane & 1) << i;
        if (++at.x == width)
            at = at.y + 1 == height ? (uint3)(0, 0, at.z + 1) : (uint3)(0, at.y + 1, at.z);
    }
    uint outputs = 0;
    for (uint plane = 0; plane < PLANES; plane++)
        outputs += store_piece(bits, piece, plane, planes[plane]);
    return outputs;
}

// Reads bytes that will not be read again, so that the bits stay in the cache instead.
static inline uint4 read_once(__global const uint4 *from) {
#if PTX
    uint x, y, z, w;
    __asm__("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
            : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
            : "l"(from));
    return (uint4)(x, y, z, w);
#else
    return *from;
#endif
}

// One bit for each of 16 bytes, set where the byte is not zero.
static inline uint pack_bytes(uint4 bytes) {
    uint4 tops = (((bytes & 0x7f7f7f7fu) + 0x7f7f7f7fu) | bytes) & 0x80808080u;
    // The product gathers the top bits of a word's four bytes in its own top four.
    uint4 nibbles = (tops * 0x00204081u) >> 28 << (uint4)(0, 4, 8, 12);
    return nibbles.x | nibbles.y | nibbles.z | nibbles.w;
}

// Fills the bits and the nodes, and the sum of each tile.
GROUP_KERNEL pyramid_pack(CELLS cells, __global Pyramid *pyramid, Pyramid shape) {
    __local uint outputs[8 * FAN] __attribute__((aligned(16))), room[SCAN_ROOM];
    __global ushort *bits = (__global ushort *)LEVEL(bits_at);
    uint me = get_local_id(0), tile = get_group_id(0), first = 8 * FAN * tile;
    uint count = shape.width * shape.height * shape.depth, nodes = shape.nodes;

#if BYTES && !defined(MAX_COUNT)
    // A buffer over the host's memory may start anywhere.
    if (tile < count / (128 * FAN) && (size_t)cells % 16 == 0) {
        uint pieces[8];
#pragma unroll
        for (uint i = 0; i < 8; i++)
            pieces[i] = pack_bytes(read_once((__global const uint4 *)cells + first + me + i * FAN));
#pragma unroll
        for (uint i = 0; i < 8; i++)
            outputs[me + i * FAN] = store_piece(bits + 8 * FAN * tile, me + i * FAN, 0, pieces[i]);
    } else
#endif
        for (uint i = 0; i < 8; i++) {
            uint piece = first + me + i * FAN;
            outputs[me + i * FAN] =
                piece / 8 < nodes ? pack_cells(cells, pyramid, bits, piece, count) : 0;
        }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint4 sums = ((__local uint4 *)outputs)[2 * me] + ((__local uint4 *)outputs)[2 * me + 1];
    uint sum = sums.x + sums.y + sums.z + sums.w;
    uint before = scan_group(sum, room), node = FAN * tile + me;
    if (node < nodes)
        LEVEL(nodes_at)[node] = before;
    if (me == FAN - 1)
        LEVEL(sums_at)[tile] = before + sum;
    if (node == 0)
        pyramid->total = 0; // The levels disagree until `pyramid_top` has run.
}

// Fills the tiles and the total. Sums and tiles are padded to whole runs of 16, with at least
// one entry to spare, which marks the end of the last tile.
GROUP_KERNEL pyramid_top(__global Pyramid *pyramid, Pyramid shape) {
    __local uint room[SCAN_ROOM], carry;
    __global const uint16 *sums = (__global const uint16 *)LEVEL(sums_at);
    __global uint16 *tiles = (__global uint16 *)LEVEL(tiles_at);
    uint me = get_local_id(0), runs = shape.tiles / 16 + 1, stray = pyramid->new_stray;

    uint total = 0;
    for (uint first = 0; first < runs; first += FAN) {
        uint16 run = 0;
        if (first + me < runs)
            run = sums[first + me];
        uint sum = 0;
        uint4 a = scan_four(run.lo.lo, &sum), b = scan_four(run.lo.hi, &sum);
        uint4 c = scan_four(run.hi.lo, &sum), d = scan_four(run.hi.hi, &sum);
        uint before = add_sat(total, scan_group(sum, room));
        if (first + me < runs)
            tiles[first + me] = before + (uint16)(a, b, c, d);
        if (me == FAN - 1)
            carry = add_sat(before, sum);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        total = carry;
    }
    if (me == 0) {
        pyramid->total = total == UINT_MAX || stray != UINT_MAX ? 0 : total;
        pyramid->overflow = total == UINT_MAX;
        pyramid->stray = stray;
        pyramid->new_stray = UINT_MAX;
    }
}
