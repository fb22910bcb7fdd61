"""Word lists for search, folded. A language that is missing here is still searchable."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Too common to be worth a place in the index.
STOP_WORDS = _words(
    """
    a about after again all also am an and any are as at be because been before being both but by
    can could did do does doing during each for from had has have having he her here hers herself
    him himself his how i if in into is it its itself just me more most my myself no nor not now of
    on only or other our ours she should so some such than that the their theirs them then there
    these they this those to too us very was we were what when where which while who whom why will
    with would you your yours yourself
    的 了 是 我 你 他 她 它 在 有 和 吗 呢 吧 啊 什 么 什么 们
    """
)

# They point at something that was said earlier.
POINTERS = _words(
    """
    it its that this these those they them their he him his she her there one ones same else other
    another instead too
    eso esto ese esa ella ellos alli ca cela celui celle elle dort dies davon dazu damit quello
    quella questo isso isto esse essa ele ela это этот тот она он они там
    那个 这个 那里 それ あれ これ そこ 그거 그것 이거 거기
    """
)

# They keep a conversation going without naming its subject.
FILLERS = _words(
    """
    ok okay yes yeah yep sure thanks thank please well oh hmm wow cool great good nice right really
    tell say said think know mean like want need go continue thing things something anything first
    second last next maybe much many get let hi hey hello bye goodbye lol haha
    y que si mas vale gracias et oui quoi plus merci und ja mehr danke ist e sim mais grazie да еще
    а и что спасибо
    """
)

# A message is a pleasantry if it has one of these, and otherwise only courtesies and stop words.
PLEASANTRIES = _words(
    """
    thanks thank thx ty cheers appreciate appreciated ok okay k alright noted understood hi hello
    hey hiya howdy morning afternoon evening night goodnight bye goodbye good great cool nice
    awesome perfect lovely wonderful brilliant excellent amazing fine lol haha hahaha wow sorry
    gracias hola adios vale merci bonjour salut danke hallo tschuss grazie ciao obrigado obrigada
    ola bedankt спасибо привет пока ок شكرا مرحبا धन्यवाद नमस्ते 谢谢 你好 再见 好的 あり こん
    감사 고마 안녕 👍 🙏 👋 👌 🙂 😊 😀 😂 ❤ 🎉
    """
)
COURTESIES = _words(
    """
    much lot many really oh ah well sounds looks helps helped helpful help later soon tomorrow day
    today everything mate buddy guys
    muchas beaucoup vielen dank schon mille muito большое 谢 好 再 见 りが
    がと とう んに にち ちは 사합 합니 니다 마워 녕하 하세 세요
    """
)

# They speak of a conversation, and not of its subject.
ABOUT_TALK = _words(
    """
    talk talked talking discuss discussed discussing spoke speak chat chats conversation
    conversations sessions covered remind remember recall pick left work working decide decided
    summarise summarize summary recap overview timeline give far catch up order raise raised
    mention mentioned bring brought ask asked topics everything past across project projects
    stopped
    """
)

# In "what did you suggest?", they say who spoke, and not of what.
ADVICE = _words(
    """
    suggest suggested suggestion suggestions recommend recommended recommendation recommendations
    advise advised advice propose proposed promise promised option options remind
    """
)

# An assistant uses these to say that it has heard.
ACKNOWLEDGMENTS = PLEASANTRIES | _words(
    """
    keep mind remember note understand sharing share letting glad happy hear congratulations meet
    absolutely certainly course help sounds exciting future welcome anytime ask feel free
    """
)

TIME_WORDS = _words(
    """
    today tonight tomorrow yesterday last ago until day week weekend month year recently finally
    monday tuesday wednesday thursday friday saturday sunday
    """
)

# "Likes tea" and "the user loves tea" say the same.
LIKING = _words("user like love prefer enjoy fond")

# An English question starts with one of these, with or without its question mark.
QUESTION_WORDS = _words("what when where which who whom whose why how")

# The stemmer cannot tell that "bought" is a form of "buy".
_IRREGULAR = """
    become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought
    catch/caught child/children choose/chose/chosen come/came draw/drew/drawn drink/drank
    drive/drove/driven eat/ate/eaten feed/fed feel/felt fight/fought find/found fly/flew/flown
    foot/feet forget/forgot/forgotten get/got/gotten give/gave/given go/went/gone/goes
    grow/grew/grown hear/heard hold/held keep/kept know/knew/known lend/lent lose/lost make/made
    man/men meet/met pay/paid ride/rode/ridden run/ran say/said see/saw/seen sell/sold send/sent
    sing/sang/sung sleep/slept speak/spoke/spoken spend/spent steal/stole/stolen swim/swam
    take/took/taken teach/taught tell/told think/thought throw/threw/thrown tooth/teeth wake/woke
    wear/wore/worn win/won woman/women write/wrote/written
"""
BASE_FORMS = {form: word.split("/")[0] for word in _words(_IRREGULAR) for form in word.split("/")}
