-- A short workload: formatting, patterns and sorting.
local lines = {}
for i = 1, 200 do
  lines[i] = string.format("%d:%s=%x", i * 7919 % 1009, ("ab"):rep(i % 7), i)
end
table.sort(lines)
local text = table.concat(lines, " ")
local words = 0
for _, value in text:gmatch("(%d+):%a*=(%x+)") do
  words = words + #value:upper()
end
print(words, #text:gsub("%d+", string.reverse))
