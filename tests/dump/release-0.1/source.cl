#line 1 "<defines>"

#line 1 "k.cl"
kernel void old(global int *x) { *x = 1; }
