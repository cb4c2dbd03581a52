#define NEAR 9
