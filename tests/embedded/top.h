#define TOP 300
