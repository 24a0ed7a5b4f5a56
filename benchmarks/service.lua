-- A wrk script that goes round the requests in a file: path, key or token, and body, with tabs.
local requests, turn = {}, 0

function init(args)
  for line in io.lines(args[1]) do
    local path, secret, body = line:match("([^\t]*)\t([^\t]*)\t(.*)")
    local headers = secret ~= "" and { Authorization = "Bearer " .. secret } or {}
    local method = body ~= "" and "POST" or "GET"
    requests[#requests + 1] = wrk.format(method, path, headers, body ~= "" and body or nil)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests, summary.duration, latency:percentile(50), latency:percentile(99), failed)
end
