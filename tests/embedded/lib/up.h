#pragma once
enum { UP = 20 };
