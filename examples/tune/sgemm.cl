// c = a * b, for square matrices in row-major order whose side is a multiple of every tile's.
//
// A work-group of GROUP_X by GROUP_Y work-items makes one tile of c, and each work-item makes
// EACH_X by EACH_Y of its elements. They go through a and b in slices of DEPTH.

#define TILE_X (GROUP_X * EACH_X)
#define TILE_Y (GROUP_Y * EACH_Y)

kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1)))
void sgemm(global float *c, global const float *a, global const float *b, int n) {
    local float a_slice[TILE_Y][DEPTH], b_slice[DEPTH][TILE_X];
    int x = get_local_id(0), y = get_local_id(1), own = y * GROUP_X + x;
    int left = get_group_id(0) * TILE_X, top = get_group_id(1) * TILE_Y;
    float sums[EACH_Y][EACH_X] = {{0}};

    for (int start = 0; start < n; start += DEPTH) {
        for (int i = own; i < TILE_Y * DEPTH; i += GROUP_X * GROUP_Y)
            a_slice[i / DEPTH][i % DEPTH] = a[(top + i / DEPTH) * n + start + i % DEPTH];
        for (int i = own; i < DEPTH * TILE_X; i += GROUP_X * GROUP_Y)
            b_slice[i / TILE_X][i % TILE_X] = b[(start + i / TILE_X) * n + left + i % TILE_X];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; k++)
            for (int j = 0; j < EACH_Y; j++)
                for (int i = 0; i < EACH_X; i++)
                    sums[j][i] += a_slice[y + j * GROUP_Y][k] * b_slice[k][x + i * GROUP_X];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int j = 0; j < EACH_Y; j++)
        for (int i = 0; i < EACH_X; i++)
            c[(top + y + j * GROUP_Y) * n + left + x + i * GROUP_X] = sums[j][i];
}
