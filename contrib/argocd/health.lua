-- Argo CD health check for a kind whose status is kept by statusguard.
-- It needs no standard library, so leave useOpenLibs off.

-- The name of the summary condition, or nil if the condition set has none.
local summaryType = "Ready"

local metadata = obj.metadata or {}
local status = obj.status or {}
local generation = metadata.generation

local byType = {}
for _, condition in ipairs(status.conditions or {}) do
  if condition.type ~= nil then
    byType[condition.type] = condition
  end
end

-- Returns the condition if it describes the current generation.
local function fresh(conditionType)
  local condition = byType[conditionType]
  if condition == nil then
    return nil
  end
  local observed = condition.observedGeneration
  if observed == nil or observed == 0 then
    observed = status.observedGeneration
  end
  if observed == nil or observed == 0 or observed == generation then
    return condition
  end
  return nil
end

local function isTrue(condition)
  return condition ~= nil and condition.status == "True"
end

local function health(code, condition)
  if condition.message ~= nil and condition.message ~= "" then
    return { status = code, message = condition.message }
  end
  return { status = code, message = condition.reason or "" }
end

local function progressing(message)
  return { status = "Progressing", message = message }
end

local summary = fresh(summaryType)

if metadata.deletionTimestamp ~= nil then
  if summary ~= nil and not isTrue(summary) then
    return health("Progressing", summary)
  end
  return progressing("Waiting for deletion")
end

-- A pause does not hide a failure.
if isTrue(fresh("Stalled")) then
  return health("Degraded", byType["Stalled"])
end
if isTrue(fresh("Paused")) then
  return health("Suspended", byType["Paused"])
end
if summary ~= nil and not isTrue(summary) then
  return health("Progressing", summary)
end
if isTrue(fresh("Reconciling")) then
  return health("Progressing", byType["Reconciling"])
end

-- With no summary condition, only status.observedGeneration shows that a reconcile finished.
local behind = status.observedGeneration ~= generation
  and (status.observedGeneration ~= nil or summaryType == nil)
if behind or isTrue(byType["Reconciling"]) or isTrue(byType["Stalled"]) then
  return progressing("Waiting for the controller to finish generation " .. tostring(generation))
end
if summaryType == nil then
  return { status = "Healthy", message = "" }
end
if summary == nil then
  return progressing("Waiting for the controller to report " .. summaryType .. " for generation " .. tostring(generation))
end
return health("Healthy", summary)
