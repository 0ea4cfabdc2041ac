# shellcheck shell=sh disable=SC2154
# Decides whether a hook concerns a loop. It runs in every session, so it needs no other program.
# The hook definitions source it with $1 = event, $2 = host and $root = the plugin's folder
# or, once an update has removed that, the launcher's last copy of it.

[ -z "$PERPETUUM_ROLE" ] || exit 0
event=$1 host=$2 active='' loop='' session='' offered='' payload='' typed='' text=''

folder=${CLAUDE_PROJECT_DIR:-$PWD}
while [ -d "$folder" ] && [ ! -e "$folder/.git" ] && ! [ "$folder" -ef / ]; do
    folder=$folder/..
done
git_dir=$folder/.git
if [ -f "$git_dir" ]; then
    read -r _ git_dir <"$git_dir"
    git_dir=${git_dir%[[:cntrl:]]}
    case $git_dir in /*) ;; *) git_dir=$folder/$git_dir ;; esac
fi
if [ -f "$git_dir/perpetuum-active" ]; then
    active=1
    { read -r loop; read -r session; } <"$git_dir/perpetuum-active"
fi
case $event in
    prompt) [ ! -f "$git_dir/perpetuum-offer" ] || read -r offered <"$git_dir/perpetuum-offer" ;;
    pre_tool) ;;
    wake) [ "$CLAUDE_CODE_SESSION_ATTENDED" = 1 ] || exit 0 ;;
    *) [ -n "$active" ] || exit 0 ;;
esac

# The shell's own `read` takes a system call for each byte, which a long paste would feel.
# For the few hundred bytes of a usual tool call, that is cheaper than a process.
{ [ "$event$active" != pre_tool ] && payload=$(LC_ALL=C exec cat 2>/dev/null); } || while IFS= read -r line || [ -n "$line" ]; do
    payload=$payload$line
done

case $event:$payload in prompt:*'"prompt"'*[/\$]perpetuum:* | wake:*'"prompt"'*/perpetuum:*)
    text=${payload#*'"prompt"'}
    text=${text#*'"'}
    while :; do
        case $text in
            ' '*) text=${text#?} ;;
            \\[nrt]*) text=${text#??} ;;
            '<pasted_content'*'>'*) text=${text#*>} ;;
            *) break ;;
        esac
    done
esac

ours=''
case $payload in *"$session"*) ours=$session ;; esac
if [ "$event" = wake ] && [ -n "$ours" ] && [ -f "$git_dir/perpetuum-waker" ]; then
    read -r waker serves <"$git_dir/perpetuum-waker"
    [ "$serves" = "$loop $CLAUDE_PID $session" ] && kill -0 "$waker" 2>/dev/null && exit 0
fi

case $event:$text in
    prompt:[/\$]perpetuum:*) typed=1 ;;
    wake:/perpetuum:loop* | wake:/perpetuum:resume*) ;;
    *) case $event:$payload in
        session_start:* | wake:*'"SessionStart"'*) [ -n "$active" ] || exit 0 ;;
        # Claude Code goes on by itself after a usage limit, even with a loop that has ended meanwhile.
        prompt:*'"Your claude.ai usage limit has reset.'*)
            [ -d "$git_dir/perpetuum" ] || [ -f "$git_dir/commondir" ] || exit 0 ;;
        # In a session that has no loop, the agent acts for the owner.
        pre_tool:*'"command":"perpetuum '* | pre_tool:*'"command": "perpetuum '*) [ -n "$ours" ] || event=errand ;;
        prompt:*"${offered:-$session}"*) [ -n "$offered$ours" ] || exit 0 ;;
        *) [ -n "$ours" ] || exit 0 ;;
    esac
esac

# A fault lets the session stop. A typed command is refused, so that it never reaches the model.
give_up() {
    if [ -n "$typed" ]; then
        printf '{"continue":false,"stopReason":"perpetuum %s"}\n' "$1"
    elif [ "$event" != wake ]; then
        printf '{"systemMessage":"perpetuum %s"}\n' "$1"
    fi
    exit 0
}

for file in launcher/python.sh launcher/launch.py "$event.py"; do
    [ -r "$root/hooks/$file" ] || give_up "is missing hooks/$file. Install the plugin again."
done
# shellcheck source=hooks/launcher/python.sh
. "$root/hooks/launcher/python.sh"
find_python "$host" || give_up "$problem"

# The shell stays, because a broken interpreter can exit with 2, which both hosts take for a block.
"$python" -I "$root/hooks/launcher/launch.py" hook "$event" "$host" ${typed:+typed} <<PAYLOAD
$payload
PAYLOAD
status=$?
case $status in
    0) exit 0 ;;
    101 | 102) exit $((status - 100)) ;;
    *) give_up "stopped: its Python ended with status $status. Run the doctor command to find the cause." ;;
esac
