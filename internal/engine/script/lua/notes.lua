-- What a job's hash keeps beside its register. Each write is a merge, so writes may
-- come in any order and twice, and a repair copies the fields by the same functions.
--
--   started, succeeded, failed   a token, a space and a text for people; the higher token stays
--   schedules                    for each schedule of the job: its id, when it began,
--                                its next due time, and the last time that was given up
--
-- Takes  what common.lua and server.lua give
-- Gives  list_job and open_notes

-- Enters a job's record in the ledger. Every write to a record does, so that a repair finds them all (Jobs).
local function list_job(key)
  if call('HEXISTS', STATE, JOB .. key) == 0 then
    call('HSET', STATE, JOB .. key, '')
  end
end

local function open_notes()
  local MOST_SCHEDULES = 8
  local notes = {}

  local function token_of(note)
    return tonumber(string.match(note or '', '^%d+') or -1)
  end

  function notes.keep_later(key, field, note)
    if token_of(note) > token_of(call('HGET', key, field)) then
      call('HSET', key, field, note)
    end
  end

  -- Adds the schedules in text to the job's, and drops those whose next time is
  -- before unused. Times are Unix milliseconds. Returns the job's earlier text.
  function notes.merge_schedules(key, text, unused)
    local before, by_id, all, words = call('HGET', key, 'schedules') or '', {}, {}, {}
    for id, began, due, given_up in string.gmatch(before .. ' ' .. text, '(%x+) (%d+) (%d+) (%d+)') do
      local known = by_id[id]
      if not known then
        known = { id = id, began = math.huge, due = 0, given_up = 0 }
        by_id[id], all[#all + 1] = known, known
      end
      known.began, known.due = math.min(known.began, tonumber(began)), math.max(known.due, tonumber(due))
      known.given_up = math.max(known.given_up, tonumber(given_up))
    end
    -- The schedules in text come first, so that they are never the ones without room.
    table.sort(all, function(a, b)
      local a_named, b_named = find(text, a.id, 1, true) ~= nil, find(text, b.id, 1, true) ~= nil
      if a_named ~= b_named then
        return a_named
      end
      return a.due > b.due
    end)
    for _, s in ipairs(all) do
      if #words < MOST_SCHEDULES and s.due >= unused then
        words[#words + 1] = s.id .. ' ' .. digits(s.began) .. ' ' .. digits(s.due) .. ' ' .. digits(s.given_up)
      end
    end
    if table.concat(words, ' ') ~= before then
      call('HSET', key, 'schedules', table.concat(words, ' '))
    end
    return before
  end

  return notes
end
