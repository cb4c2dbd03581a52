// Goes after a program's declarations, to ask the compiler what their types are.
//
// Each answer is the type of an argument of a kernel that never runs: a pointer to an array
// whose dimensions are one more than the size, the alignment, and one more than a code.
// The code is 0 for all but scalars and vectors, and otherwise 32 * scalar + width.

#undef char
#undef short
#undef int
#undef long
#undef float
#undef double
#undef half

#define OCLKIT_DECLARE(scalar, type) \
    typedef type oclkit_##scalar##_1; \
    typedef type oclkit_##scalar##_2 __attribute__((ext_vector_type(2))); \
    typedef type oclkit_##scalar##_3 __attribute__((ext_vector_type(3))); \
    typedef type oclkit_##scalar##_4 __attribute__((ext_vector_type(4))); \
    typedef type oclkit_##scalar##_8 __attribute__((ext_vector_type(8))); \
    typedef type oclkit_##scalar##_16 __attribute__((ext_vector_type(16)));

#define OCLKIT_IS __builtin_types_compatible_p
#define OCLKIT_TERM(t, scalar, width) OCLKIT_IS(t, oclkit_##scalar##_##width) * (32 * scalar + width)
#define OCLKIT_TERMS(t, scalar) \
    (OCLKIT_TERM(t, scalar, 1) + OCLKIT_TERM(t, scalar, 2) + OCLKIT_TERM(t, scalar, 3) + \
     OCLKIT_TERM(t, scalar, 4) + OCLKIT_TERM(t, scalar, 8) + OCLKIT_TERM(t, scalar, 16))

// The numbers are places in `SCALARS`, in types.rs.
OCLKIT_DECLARE(0, char)
OCLKIT_DECLARE(1, signed char)
OCLKIT_DECLARE(2, unsigned char)
OCLKIT_DECLARE(3, short)
OCLKIT_DECLARE(4, unsigned short)
OCLKIT_DECLARE(5, int)
OCLKIT_DECLARE(6, unsigned int)
OCLKIT_DECLARE(7, long)
OCLKIT_DECLARE(8, unsigned long)
OCLKIT_DECLARE(9, float)

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
OCLKIT_DECLARE(10, double)
#define OCLKIT_DOUBLE(t) OCLKIT_TERMS(t, 10)
#else
#define OCLKIT_DOUBLE(t) 0
#endif

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
OCLKIT_DECLARE(11, half)
#define OCLKIT_HALF(t) OCLKIT_TERMS(t, 11)
#else
typedef half oclkit_11_1;
#define OCLKIT_HALF(t) OCLKIT_TERM(t, 11, 1)
#endif

// An enum is compatible with an integer type, but unlike that type, with no other enum.
enum oclkit_unsigned { oclkit_zero };
enum oclkit_signed { oclkit_negative = -1 };
#define OCLKIT_IS_ENUM(t) \
    ((OCLKIT_IS(t, int) || OCLKIT_IS(t, unsigned int)) && \
     !OCLKIT_IS(t, enum oclkit_unsigned) && !OCLKIT_IS(t, enum oclkit_signed))

#define OCLKIT_CODE(t) \
    (OCLKIT_TERMS(t, 0) + OCLKIT_TERMS(t, 1) + OCLKIT_TERMS(t, 2) + OCLKIT_TERMS(t, 3) + \
     OCLKIT_TERMS(t, 4) + OCLKIT_TERMS(t, 5) + OCLKIT_TERMS(t, 6) + OCLKIT_TERMS(t, 7) + \
     OCLKIT_TERMS(t, 8) + OCLKIT_TERMS(t, 9) + OCLKIT_DOUBLE(t) + OCLKIT_HALF(t))

#define OCLKIT_ANSWER(name, t) \
    __global char (*name)[1 + sizeof(t)][__alignof__(t)][1 + !OCLKIT_IS_ENUM(t) * OCLKIT_CODE(t)]
