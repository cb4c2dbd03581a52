#pragma once
#include "types.h"

// The acceleration at `position` that one body causes. A body does not pull on itself.
static inline float3 pull(float3 position, Body other, Params params) {
    float3 towards = other.position - position;
    float squared = dot(towards, towards) + params.softening * params.softening;
    return towards * (params.gravity * other.mass / (squared * sqrt(squared)));
}
