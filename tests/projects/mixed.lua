-- A workload of calls, loops, tables, strings and garbage. Its argument says how much to do.
local size = tonumber(arg[1])
local total = 0

local function fibonacci(n)
  return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end

local function tree(depth)
  return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)}
end

local Point = {}
Point.__index = Point
function Point:length() return math.sqrt(self.x * self.x + self.y * self.y) end

for round = 1, size do
  total = total + fibonacci(16 + round % 3) + #tree(7 + round % 3)
  local composite = {}
  for i = 2, 4000 + 50 * round do
    if not composite[i] then
      total = total + 1
      for j = i + i, 4000 + 50 * round, i do composite[j] = true end
    end
  end
  local words = {}
  for i = 1, 300 do
    total = total + setmetatable({x = i / 2, y = round}, Point):length() // 1
    words[i] = string.format("%d:%s", i * 7919 % (97 + round), ("ab"):rep(i % 5))
  end
  table.sort(words)
  for digits in table.concat(words, " "):gmatch("%d+") do total = total + #digits end
end
print(total)
