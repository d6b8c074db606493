/* Runs a script that uses tables, strings, closures, coroutines, errors and the collector. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

static const char SCRIPT[] =
    "math.randomseed(1)\n"
    "local numbers = {}\n"
    "for i = 1, 200000 do numbers[i] = math.random(1 << 30) end\n"
    "table.sort(numbers, function(a, b) return a > b end)\n"
    "print(numbers[1], numbers[#numbers // 2], math.max(table.unpack(numbers, 500, 700)))\n"
    "local function tree(depth)\n"
    "  return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)}\n"
    "end\n"
    "local function size(t) return t[1] and 1 + size(t[1]) + size(t[2]) or 1 end\n"
    "for depth = 12, 17 do print(size(tree(depth))) end\n"
    "local words, counts = {}, setmetatable({}, {__index = function() return 0 end})\n"
    "for i, n in ipairs(numbers) do words[i] = ('%x:%5.2f'):format(n % 4096, n % 7 / 3) end\n"
    "local text = table.concat(words, ' ')\n"
    "for word in text:gmatch('(%x+):') do counts[word] = counts[word] + 1 end\n"
    "print(#text, counts.abc, select(2, text:upper():reverse():gsub('%d%.%d', '%0%0')))\n"
    "local primes = coroutine.wrap(function()\n"
    "  local composite = {}\n"
    "  for n = 2, 1000000 do\n"
    "    if not composite[n] then\n"
    "      coroutine.yield(n)\n"
    "      for m = n * n, 1000000, n do composite[m] = true end\n"
    "    end\n"
    "  end\n"
    "end)\n"
    "local sum = 0.0\n"
    "for p in primes do sum = sum + math.log(p) / p end\n"
    "print(sum, pcall(error, 'raised', 0), utf8.len(utf8.char(72, 228, 8364)))\n"
    "for i = 1, 20000 do sum = load('return ... * 0.5 + ' .. i)(sum) end\n"
    "print(sum, string.unpack('<i3d', string.pack('<i3d', -5, sum)))\n";

int main(void) {
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    if (luaL_dostring(state, SCRIPT)) {
        fprintf(stderr, "%s\n", lua_tostring(state, -1));
        return 1;
    }
    lua_close(state);
}
