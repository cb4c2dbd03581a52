#include "physics/gravity.h"

#define TILE 32

// Moves every body on by one step. Each group takes the others through local memory, tile by tile.
kernel __attribute__((reqd_work_group_size(TILE, 1, 1)))
void advance(global Body *next, global const Body *bodies, Params params) {
    local Body tile[TILE];
    uint me = get_global_id(0), lane = get_local_id(0), last = params.count - 1;
    Body body = bodies[min(me, last)];
    float3 acceleration = 0;
    for (uint first = 0; first < params.count; first += TILE) {
        tile[lane] = bodies[min(first + lane, last)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0; i < TILE && first + i <= last; i++)
            acceleration += pull(body.position, tile[i], params);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    body.velocity += acceleration * params.time_step;
    body.position += body.velocity * params.time_step;
    // The range was rounded up to whole groups.
    if (me <= last)
        next[me] = body;
}
